/* The content of a file or pipe, decompressed if need be, read in steps and within limits. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD };

struct input {
    VEC(uint8_t) content; /* so far, less what input_advance has let go */
    bool is_cut;          /* the compressed data has ended too early */

    FILE *stream;
    uint64_t file_size, bytes_read, bytes_let_go;
    enum compression compression;
    bool is_in_member;
    z_stream gzip;
    ZSTD_DStream *zstd;
    size_t chunk_size, chunk_used;
    uint8_t chunk[1 << 16];
};

/* Reads the first 64 KiB or so. Close the input whether or not this succeeds. */
bool input_open(struct input *input, const char *path, struct error *error);

/* For formats that are parsed in memory. */
bool input_read_rest(struct input *input, struct error *error);

/* For those that are parsed piece by piece, and may be far larger. Lets go of all the content but
 * its last `kept` bytes, and reads on. At the end of the input nothing is added to those. */
bool input_advance(struct input *input, size_t kept, struct error *error);

/* Fails if it is cut. */
bool input_check_end(const struct input *input, struct error *error);

void input_close(struct input *input);
