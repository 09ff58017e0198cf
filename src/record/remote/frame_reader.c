#include "record/remote/frame_reader.h"

#include "base/memory.h"
#include "base/vec.h"
#include "os/limits.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum { USUAL_ENTRY_BYTES = 256, DESCRIPTOR_PARTS = 4 /* readers stay within the first of these */ };

/* The latest of its kind. A function's calls follow each other, and most share their CIE. */
struct kept_entry {
    uint64_t offset; /* in the section */
    VEC(uint8_t) bytes;
};

struct frame_reader {
    struct eh_entry_reader reader; /* first, so that it leads to the rest */
    int descriptor;
    uint64_t distance; /* of the section from the tables' address */
    uint64_t file_offset, size;
    struct kept_entry fde, cie;
};

static struct cursor cursor_of(const struct kept_entry *entry)
{
    return (struct cursor){entry->bytes.items, entry->bytes.items + entry->bytes.count, false};
}

static void read_bytes(const struct frame_reader *reader, struct kept_entry *entry, uint64_t size)
{
    size = entry->offset < reader->size ? MIN(size, reader->size - entry->offset) : 0;
    VEC_RESERVE(entry->bytes, size);
    ssize_t length = pread(reader->descriptor, entry->bytes.items, size,
                           (off_t)(reader->file_offset + entry->offset));
    entry->bytes.count = (size_t)MAX(length, 0);
}

static struct cursor read_entry(struct eh_entry_reader *self, uint64_t distance, bool is_cie)
{
    struct frame_reader *reader = (struct frame_reader *)self;
    struct kept_entry *entry = is_cie ? &reader->cie : &reader->fde;
    if (entry->bytes.count && entry->offset == distance - reader->distance)
        return cursor_of(entry);
    entry->offset = distance - reader->distance;
    read_bytes(reader, entry, USUAL_ENTRY_BYTES);
    struct cursor head = cursor_of(entry);
    uint64_t length = cursor_unsigned(&head, 4);
    if (length == UINT32_MAX)
        length = cursor_unsigned(&head, 8);
    if (length > (uint64_t)(head.end - head.at) && length < reader->size)
        read_bytes(reader, entry, length + (uint64_t)(head.at - entry->bytes.items));
    return cursor_of(entry);
}

struct eh_entry_reader *frame_reader_open(int descriptor, const GElf_Shdr *section, uint64_t base)
{
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return NULL;
    if ((uint64_t)own >= limits_descriptors() / DESCRIPTOR_PARTS) {
        close(own);
        return NULL;
    }
    struct frame_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct frame_reader){
        {read_entry}, own, section->sh_addr - base, section->sh_offset, .size = section->sh_size};
    return &reader->reader;
}

void frame_reader_close(struct eh_entry_reader *self)
{
    struct frame_reader *reader = (struct frame_reader *)self;
    if (!reader)
        return;
    close(reader->descriptor);
    VEC_FREE(reader->fde.bytes);
    VEC_FREE(reader->cie.bytes);
    free(reader);
}
