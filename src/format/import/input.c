#include "format/import/input.h"

#include <string.h>
#include <sys/stat.h>

/* Deflate reaches about 1,030 to 1 on one repeated byte, and real profiles stay far below. */
enum { MAX_EXPANSION = 500, EXPANSION_CHECKED_FROM = 64 << 20 };

static bool too_large(struct error *error)
{
    return FAIL(error, "its content is over the limit of 1 GiB");
}

static bool read_chunk(struct input *input, struct error *error)
{
    size_t size = fread(input->chunk, 1, sizeof input->chunk, input->stream);
    input->inflater.next_in = input->chunk;
    input->inflater.avail_in = (uInt)size;
    input->bytes_read += size;
    return !ferror(input->stream) || FAIL(error, "%m");
}

static bool inflate_some(struct input *input, struct error *error)
{
    z_stream *inflater = &input->inflater;
    inflater->next_out = input->content.items + input->content.count;
    inflater->avail_out = sizeof input->chunk;
    int result = inflate(inflater, Z_NO_FLUSH);
    input->content.count += sizeof input->chunk - inflater->avail_out;
    input->is_in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(inflater);
    else if (result == Z_BUF_ERROR)
        return FAIL(error, "the gzip data is cut short; copy the file again");
    else if (result != Z_OK)
        return FAIL(error, "the gzip data is damaged (%s); copy the file again",
                    inflater->msg ? inflater->msg : zError(result));
    if (input->content.count > EXPANSION_CHECKED_FROM &&
        input->content.count / MAX_EXPANSION > input->bytes_read - inflater->avail_in)
        return FAIL(error,
                    "it expands more than %d times; if it is a real profile, gunzip it first",
                    MAX_EXPANSION);
    return true;
}

static bool read_up_to(struct input *input, size_t size, struct error *error)
{
    z_stream *pending = &input->inflater;
    while (input->content.count < size) {
        if (!pending->avail_in && !feof(input->stream) && !read_chunk(input, error))
            return false;
        if (!pending->avail_in && !input->is_in_member)
            break;
        VEC_RESERVE(input->content, input->content.count + sizeof input->chunk);
        if (!input->is_gzipped) {
            memcpy(input->content.items + input->content.count, input->chunk, pending->avail_in);
            input->content.count += pending->avail_in;
            pending->avail_in = 0;
        } else if (!inflate_some(input, error)) {
            return false;
        }
        if (input->content.count > INPUT_MAX_BYTES || input->bytes_read > INPUT_MAX_BYTES)
            return too_large(error);
    }
    return true;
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
    input->is_gzipped = input->bytes_read >= 2 && memcmp(input->chunk, "\x1f\x8b", 2) == 0;
    input->file_size = (uint64_t)status.st_size;
    if (input->is_gzipped && inflateInit2(&input->inflater, GZIP_WINDOW_BITS) != Z_OK)
        return FAIL(error, "zlib cannot start");
    return read_up_to(input, sizeof input->chunk, error);
}

bool input_read_rest(struct input *input, struct error *error)
{
    if (input->file_size > INPUT_MAX_BYTES)
        return too_large(error);
    VEC_RESERVE(input->content, input->file_size + sizeof input->chunk);
    return read_up_to(input, SIZE_MAX, error);
}

void input_close(struct input *input)
{
    if (input->is_gzipped)
        inflateEnd(&input->inflater);
    if (input->stream)
        fclose(input->stream);
    VEC_FREE(input->content);
}
