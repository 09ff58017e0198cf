#include "record/resident/glibc_heap.h"

#include "base/memory.h"
#include "os/remote_memory.h"
#include "record/resident/breakdown.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A chunk starts with two words. The second is its size, whose lowest bit says that the chunk
 * before it is in use or in a cache. The last chunk is free and reaches the end of the heap. */
enum { HEADER_BYTES = 16, FLAG_BITS = 7, PREVIOUS_IN_USE = 1, MAX_FAST_BYTES = 176 };

enum { WINDOW_BYTES = 128 << 10, MAX_WINDOWS = 1024 };

/* False if the headers could not be followed to the end. */
static bool walk_chunks(pid_t pid, uint64_t start, uint64_t end, struct glibc_count *count)
{
    uint64_t *window = xmalloc(WINDOW_BYTES), window_start = 0, window_end = 0;
    uint64_t size = 0, chunk = start;
    for (int windows = 0; chunk + HEADER_BYTES <= end; chunk += size) {
        if (chunk + HEADER_BYTES > window_end) {
            window_start = chunk;
            window_end = MIN(chunk + WINDOW_BYTES, end);
            if (windows++ == MAX_WINDOWS || !remote_read(pid, chunk, window, window_end - chunk))
                break;
        }
        uint64_t header = window[(chunk - window_start) / sizeof *window + 1];
        uint64_t in_use = header & PREVIOUS_IN_USE ? size : 0;
        count->bytes += in_use;
        count->small_bytes += in_use <= MAX_FAST_BYTES ? in_use : 0;
        size = header & ~(uint64_t)FLAG_BITS;
        if (!size || size % HEADER_BYTES || size > end - chunk)
            break;
    }
    free(window);
    return chunk == end;
}

struct glibc_count glibc_heap_in_use(pid_t pid, const struct heap_facts *facts)
{
    uint64_t start = 0, end = 0;
    bool has_more_arenas = false;
    area_list areas = procfs_areas(pid, false);
    VEC_EACH (area, areas) {
        if (strcmp(area->name, "[heap]") == 0) {
            start = start ? start : area->start;
            end = area->end;
        }
        has_more_arenas |= area_is_glibc_arena(area);
    }
    areas_free(&areas);
    struct glibc_count count = {0};
    if (has_more_arenas || !walk_chunks(pid, start, end, &count))
        return (struct glibc_count){0};

    /* glibc keeps no list of the blocks that it maps one by one. */
    uint64_t page = (uint64_t)getpagesize();
    VEC_EACH (claim, facts->claims)
        if (claim->owner == OWNER_LARGE_BLOCK && (claim->start < start || claim->start >= end))
            count.bytes += roundup(claim->end - claim->start + HEADER_BYTES, page);
    return count;
}
