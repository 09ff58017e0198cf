#include "profile/file.h"

#include "base/memory.h"
#include "os/output_file.h"
#include "os/procfs.h"
#include "os/thread.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

#define COMPRESSION_LEVEL 1 /* 3 takes twice as long, for a few percent */
#define CUT_SHORT "the profile is cut short; copy or record it again"

/* A whole skippable frame. */
struct header {
    char magic[16];
    uint32_t version; /* little-endian */
};

static const struct header blank_header = {
    .magic = {0x5c, 0x2a, 0x4d, 0x18, 12, 0, 0, 0, 'c', 'a', 'i', 'r', 'n', 0, '\r', '\n'}};

enum { JOB_BYTES = 512 << 10 }; /* the least that zstd allows */

typedef VEC(uint8_t) byte_list;

struct compressor {
    ZSTD_CCtx *context;
    byte_list *frame;
    size_t result; /* zstd's latest, or its first error */
};

static void feed(struct compressor *compressor, ZSTD_inBuffer input, ZSTD_EndDirective directive)
{
    byte_list *frame = compressor->frame;
    while (!ZSTD_isError(compressor->result)) {
        VEC_RESERVE(*frame, frame->count + ZSTD_CStreamOutSize());
        ZSTD_outBuffer output = {frame->items, frame->capacity, frame->count};
        compressor->result = ZSTD_compressStream2(compressor->context, &output, &input, directive);
        frame->count = output.pos;
        if (directive == ZSTD_e_end ? !compressor->result : input.pos == input.size)
            return;
    }
}

static void compress_piece(void *compressor, const uint8_t *bytes, size_t size)
{
    feed(compressor, (ZSTD_inBuffer){bytes, size, 0}, ZSTD_e_continue);
}

/* How many threads of its own zstd gets. */
static unsigned count_workers(size_t size)
{
    enum { MOST_WORKERS = 4, WORKER_BYTES = 16 << 20 /* of address space */ };
    unsigned count = (unsigned)MIN(MIN(threads_count_cpus(), size / JOB_BYTES / 2), MOST_WORKERS);
    return count > 1 && headroom_can_spare((size_t)count * WORKER_BYTES) ? count : 0;
}

static bool compress(const struct profile *profile, bool may_use_threads, byte_list *frame,
                     struct error *error)
{
    size_t size;
    struct profile_message *message = profile_message_new(profile, &size);
    if (size > PROFILE_MAX_CONTENT_BYTES) {
        profile_message_finish(message, NULL, NULL);
        return FAIL(error, "the profile is over the format's limit of 1 GiB; record less");
    }
    struct compressor compressor = {check_allocation(ZSTD_createCCtx()), frame, 0};
    ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_checksumFlag, 1);
    unsigned workers = may_use_threads ? count_workers(size) : 0;
    if (workers) { /* a library that was built without threads refuses both */
        ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_nbWorkers, (int)workers);
        ZSTD_CCtx_setParameter(compressor.context, ZSTD_c_jobSize, JOB_BYTES);
    }
    size_t start = frame->count;
    ZSTD_CCtx_setPledgedSrcSize(compressor.context, size);
    profile_message_finish(message, compress_piece, &compressor);
    feed(&compressor, (ZSTD_inBuffer){0}, ZSTD_e_end);
    ZSTD_freeCCtx(compressor.context);
    if (workers && ZSTD_isError(compressor.result)) { /* there may be no thread left */
        frame->count = start;
        return compress(profile, false, frame, error);
    }
    return !ZSTD_isError(compressor.result) ||
           FAIL(error, "cannot compress the profile: %s", ZSTD_getErrorName(compressor.result));
}

static bool make_content(const struct profile *profile, byte_list *content, struct error *error)
{
    struct header header = blank_header;
    header.version = htole32(PROFILE_FORMAT_VERSION);
    VEC_RESERVE(*content, sizeof header);
    memcpy(content->items, &header, content->count = sizeof header);
    return compress(profile, true, content, error);
}

bool profile_write(const struct profile *profile, const char *path, struct error *error)
{
    byte_list content = {0};
    struct output_file file;
    bool ok = make_content(profile, &content, error) && output_file_open(&file, path, error);
    if (ok) {
        fwrite(content.items, 1, content.count, file.stream);
        ok = output_file_commit(&file, error);
    }
    VEC_FREE(content);
    return ok;
}

bool profile_replace(const struct profile *profile, const char *path, const struct stat *before,
                     struct error *error)
{
    byte_list content = {0};
    struct profile copy;
    struct output_file file;
    bool ok = make_content(profile, &content, error) &&
              profile_read_bytes(&copy, content.items, content.count, PROFILE_WHOLE, error);
    if (ok)
        profile_free(&copy);
    if (ok && (ok = output_file_open(&file, path, error))) {
        fwrite(content.items, 1, content.count, file.stream);
        ok = output_file_replace(&file, before, error);
    }
    if (!ok)
        error_add_context(error, "%s is unchanged", path);
    VEC_FREE(content);
    return ok;
}

bool profile_is_plain_file(const char *path)
{
    char start[sizeof blank_header.magic + 1] = {0};
    return output_file_is_ordinary(path) && read_short_file(path, start, sizeof start) &&
           memcmp(start, blank_header.magic, sizeof blank_header.magic) == 0;
}

static bool damaged(struct error *error)
{
    struct error cause = *error;
    return FAIL(error, "the profile is damaged (%s); copy or record it again", cause.message);
}

static bool read_header(const uint8_t *bytes, size_t size, struct error *error)
{
    struct header header = blank_header; /* so that a part of the magic compares equal */
    if (!size)
        return FAIL(error, "the file is empty; make a profile with 'cairn record'");
    memcpy(&header, bytes, MIN(size, sizeof header));
    if (memcmp(header.magic, blank_header.magic, sizeof header.magic) != 0)
        return FAIL(error, "not a Cairn profile; make one with 'cairn record'");
    if (size < sizeof header)
        return FAIL(error, CUT_SHORT);
    uint32_t version = le32toh(header.version);
    if (version > PROFILE_FORMAT_VERSION)
        return FAIL(error,
                    "the profile has format version %u and this Cairn reads up to %d; "
                    "use a newer Cairn",
                    version, PROFILE_FORMAT_VERSION);
    return version || FAIL(error, "it has no format version") || damaged(error);
}

static bool too_large(struct error *error)
{
    return FAIL(error, "the profile is over the format's limit of 1 GiB, so no Cairn wrote it");
}

static bool has_checksum(const uint8_t *frame)
{
    enum { DESCRIPTOR_OFFSET = 4, CHECKSUM_FLAG = 1 << 2 }; /* RFC 8878, 3.1.1.1.1 */
    return frame[DESCRIPTOR_OFFSET] & CHECKSUM_FLAG;
}

static bool decompress(const uint8_t *frame, size_t frame_size, byte_list *content,
                       struct error *error)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame, frame_size);
    if (size < ZSTD_CONTENTSIZE_ERROR && size > PROFILE_MAX_CONTENT_BYTES)
        return too_large(error);
    size_t result = ZSTD_findFrameCompressedSize(frame, frame_size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_srcSize_wrong)
        return FAIL(error, CUT_SHORT);
    if (!ZSTD_isError(result)) {
        if (result != frame_size)
            return FAIL(error, "bytes follow its end") || damaged(error);
        if (size >= ZSTD_CONTENTSIZE_ERROR || !has_checksum(frame))
            return FAIL(error, "it lacks its size or checksum") || damaged(error);
        VEC_RESERVE(*content, size + 1);
        result = content->count = ZSTD_decompress(content->items, size, frame, frame_size);
    }
    return !ZSTD_isError(result) || FAIL(error, "%s", ZSTD_getErrorName(result)) || damaged(error);
}

bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size,
                        enum profile_extent extent, struct error *error)
{
    byte_list content = {0};
    profile_init(profile);
    bool ok = read_header(bytes, size, error) &&
              decompress((const uint8_t *)bytes + sizeof(struct header),
                         size - sizeof(struct header), &content, error);
    if (ok && !(profile_decode(profile, content.items, content.count, extent, error) &&
                profile_validate(profile, error)))
        ok = damaged(error);
    VEC_FREE(content);
    if (!ok)
        profile_free(profile);
    return ok;
}

/* It stops early in what is no profile, which may be endless. */
static bool read_stream(FILE *stream, byte_list *bytes, struct error *error)
{
    enum { CHUNK = 1 << 20 };
    do {
        VEC_RESERVE(*bytes, bytes->count + CHUNK);
        bytes->count += fread(bytes->items + bytes->count, 1, CHUNK, stream);
        if (ferror(stream))
            return FAIL(error, "%m");
        if (!read_header(bytes->items, bytes->count, error))
            return false;
        if (bytes->count > ZSTD_compressBound(PROFILE_MAX_CONTENT_BYTES))
            return too_large(error);
    } while (!feof(stream));
    return true;
}

bool profile_read(struct profile *profile, const char *path, struct error *error)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return FAIL(error, "cannot read %s: %m", path);
    byte_list bytes = {0};
    bool ok = read_stream(stream, &bytes, error) &&
              profile_read_bytes(profile, bytes.items, bytes.count, PROFILE_WHOLE, error);
    VEC_FREE(bytes);
    fclose(stream);
    if (!ok)
        error_add_context(error, "cannot read %s", path);
    return ok;
}
