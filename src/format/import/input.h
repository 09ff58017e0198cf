/* The content of a file or pipe, gunzipped if need be, read in steps and within limits. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

#define INPUT_MAX_BYTES ((size_t)1 << 30)

struct input {
    VEC(uint8_t) content; /* so far */

    FILE *stream;
    uint64_t file_size, bytes_read;
    bool is_gzipped, is_in_member;
    z_stream inflater;
    uint8_t chunk[1 << 16];
};

/* Reads the first 64 KiB or so. Close the input whether or not this succeeds. */
bool input_open(struct input *input, const char *path, struct error *error);
bool input_read_rest(struct input *input, struct error *error);
void input_close(struct input *input);
