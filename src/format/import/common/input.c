#include "format/import/common/input.h"

#include "base/memory.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_BYTES_IN_MEMORY ((size_t)1 << 30)
#define MAX_BYTES_IN_PIECES ((uint64_t)256 << 30)

/* Deflate reaches about 1,030 to 1 on one repeated byte. Only a log of events, which is read in
 * pieces, comes near that. */
enum { MAX_EXPANSION = 500, EXPANSION_CHECKED_FROM = 64 << 20, MAX_KEPT = 16 << 20 };

static const char *const compression_names[] = {
    [COMPRESSION_GZIP] = "gzip", [COMPRESSION_ZSTD] = "zstd"};

static bool read_chunk(struct input *input, struct error *error)
{
    input->chunk_size = fread(input->chunk, 1, sizeof input->chunk, input->stream);
    input->chunk_used = 0;
    input->bytes_read += input->chunk_size;
    return !ferror(input->stream) || FAIL(error, "%m");
}

/* These three take from the chunk and fill `out`. They return what is damaged, or NULL. */

static const char *copy_some(struct input *input, ZSTD_outBuffer *out)
{
    out->pos = input->chunk_used = input->chunk_size;
    memcpy(out->dst, input->chunk, out->pos);
    return NULL;
}

static const char *gunzip_some(struct input *input, ZSTD_outBuffer *out)
{
    z_stream *gzip = &input->gzip;
    gzip->next_in = input->chunk + input->chunk_used;
    gzip->avail_in = (uInt)(input->chunk_size - input->chunk_used);
    gzip->next_out = out->dst;
    gzip->avail_out = (uInt)out->size;
    int result = inflate(gzip, Z_NO_FLUSH);
    input->chunk_used = input->chunk_size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    input->is_in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return gzip->msg ? gzip->msg : zError(result);
    return NULL;
}

static const char *unzstd_some(struct input *input, ZSTD_outBuffer *out)
{
    ZSTD_inBuffer in = {input->chunk, input->chunk_size, input->chunk_used};
    size_t result = ZSTD_decompressStream(input->zstd, out, &in);
    input->chunk_used = in.pos;
    input->is_in_member = result != 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

/* Adds to the content until it has that size, or the input ends. */
static bool read_up_to(struct input *input, size_t size, struct error *error)
{
    while (input->content.count < size && !input->is_cut) {
        if (input->chunk_used == input->chunk_size && !feof(input->stream) &&
            !read_chunk(input, error))
            return false;
        bool is_drained = input->chunk_used == input->chunk_size;
        if (is_drained && !input->is_in_member)
            break;
        VEC_RESERVE(input->content, input->content.count + sizeof input->chunk);
        ZSTD_outBuffer out = {input->content.items + input->content.count, sizeof input->chunk, 0};
        const char *damage = input->compression == COMPRESSION_GZIP   ? gunzip_some(input, &out)
                             : input->compression == COMPRESSION_ZSTD ? unzstd_some(input, &out)
                                                                      : copy_some(input, &out);
        if (damage)
            return FAIL(error, "the %s data is damaged (%s); copy the file again",
                        compression_names[input->compression], damage);
        input->content.count += out.pos;
        input->is_cut = is_drained && input->is_in_member && !out.pos;
        if (input->bytes_read > MAX_BYTES_IN_MEMORY + input->bytes_let_go)
            return FAIL(error, "its content is over the limit of 1 GiB");
    }
    return true;
}

static enum compression find_compression(const uint8_t *head, size_t size)
{
    if (size >= 2 && memcmp(head, "\x1f\x8b", 2) == 0)
        return COMPRESSION_GZIP;
    /* pzstd begins with a frame to skip. So does a .cairn file, with another number. */
    return size >= 4 && (memcmp(head, "\x28\xb5\x2f\xfd", 4) == 0 ||
                         memcmp(head, "\x50\x2a\x4d\x18", 4) == 0)
               ? COMPRESSION_ZSTD
               : COMPRESSION_NONE;
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };
    *input = (struct input){.stream = fopen(path, "rbe")};
    struct stat status;
    if (!input->stream || fstat(fileno(input->stream), &status) != 0)
        return FAIL(error, "%m");
    if (!read_chunk(input, error))
        return false;
    input->file_size = (uint64_t)status.st_size;
    input->compression = find_compression(input->chunk, input->chunk_size);
    if (input->compression == COMPRESSION_ZSTD)
        input->zstd = check_allocation(ZSTD_createDStream());
    if (input->compression == COMPRESSION_GZIP &&
        inflateInit2(&input->gzip, GZIP_WINDOW_BITS) != Z_OK)
        return FAIL(error, "zlib cannot start");
    return read_up_to(input, sizeof input->chunk, error);
}

bool input_check_end(const struct input *input, struct error *error)
{
    return !input->is_cut || FAIL(error, "the %s data is cut short; copy the file again",
                                  compression_names[input->compression]);
}

bool input_read_rest(struct input *input, struct error *error)
{
    if (input->file_size <= MAX_BYTES_IN_MEMORY)
        VEC_RESERVE(input->content, input->file_size + sizeof input->chunk);
    for (size_t size = 0; size != input->content.count;) {
        size = input->content.count;
        if (input->file_size > MAX_BYTES_IN_MEMORY || size > MAX_BYTES_IN_MEMORY)
            return FAIL(error, "its content is over the limit of 1 GiB");
        if (size > EXPANSION_CHECKED_FROM && size / MAX_EXPANSION > input->bytes_read)
            return FAIL(error,
                        "it expands more than %d times; if it is a real profile, decompress it "
                        "first",
                        MAX_EXPANSION);
        if (!read_up_to(input, size + 1, error))
            return false;
    }
    return input_check_end(input, error);
}

bool input_advance(struct input *input, size_t kept, struct error *error)
{
    if (kept > MAX_KEPT)
        return FAIL(error, "the next line is over the limit of 16 MiB");
    size_t done = input->content.count - kept;
    memmove(input->content.items, input->content.items + done, kept);
    input->content.count = kept;
    if ((input->bytes_let_go += done) > MAX_BYTES_IN_PIECES)
        return FAIL(error, "its content is over the limit of 256 GiB");
    return read_up_to(input, 2 * kept + 1, error);
}

void input_close(struct input *input)
{
    if (input->compression == COMPRESSION_GZIP)
        inflateEnd(&input->gzip);
    ZSTD_freeDStream(input->zstd);
    if (input->stream)
        fclose(input->stream);
    VEC_FREE(input->content);
}
