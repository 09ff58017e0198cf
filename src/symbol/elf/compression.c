#include "symbol/elf/compression.h"

#include "base/memory.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which elf.h lacks before glibc 2.37 */
    MAX_XZ_BYTES = 256 << 20,
    USUAL_XZ_RATIO = 8,
};

bool section_decompress(uint32_t method, struct bytes input, void *output, size_t size)
{
    if (method == COMPRESSION_ZSTD)
        return ZSTD_decompress(output, size, input.data, input.size) == size;
    struct libdeflate_decompressor *state = check_allocation(libdeflate_alloc_decompressor());
    bool done = method == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(state, input.data, input.size, output, size, NULL) ==
                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return done;
}

struct bytes xz_decompress(struct bytes input)
{
    lzma_stream stream = {.next_in = input.data, .avail_in = input.size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_BYTES, 0);
    uint8_t *output = NULL;
    while (result == LZMA_OK && stream.total_out < MAX_XZ_BYTES) {
        if (!stream.avail_out) {
            stream.avail_out = stream.total_out + USUAL_XZ_RATIO * input.size + 1;
            output = xreallocarray(output, stream.total_out + stream.avail_out, 1);
            stream.next_out = output + stream.total_out;
        }
        result = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return (struct bytes){output, size};
    free(output);
    return (struct bytes){0};
}
