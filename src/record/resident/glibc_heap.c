#include "record/resident/glibc_heap.h"

#include "base/memory.h"
#include "os/remote_memory.h"
#include "os/thread.h"
#include "record/resident/breakdown.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A chunk starts with two words. The second is its size, whose lowest bit says that the chunk
 * before it is in use or in a cache. The last chunk is free and reaches the end of the heap. */
enum { HEADER_BYTES = 16, FLAG_BITS = 7, PREVIOUS_IN_USE = 1, MAX_FAST_BYTES = 176 };

enum { WINDOW_BYTES = 128 << 10, MAX_WINDOWS = 1024, LEAST_SHARED_BYTES = 4 << 20 };

struct chunk_walk {
    pid_t pid;
    uint64_t chunk, size; /* the next, and the size of the one before it */
    uint64_t stop, end;   /* where this walk does, and the heap */
    int windows;
    struct glibc_count count;
};

/* 0 if that is no header. */
static uint64_t chunk_size(uint64_t header, uint64_t room)
{
    uint64_t size = header & ~(uint64_t)FLAG_BITS;
    return size % HEADER_BYTES || size > room ? 0 : size;
}

/* Goes on until it reaches or passes its stop, or cannot follow the headers. */
static void *walk_chunks(void *argument)
{
    struct chunk_walk walk = *(struct chunk_walk *)argument;
    uint64_t *window = xmalloc(WINDOW_BYTES), window_start = 0, window_end = 0;
    for (; walk.chunk < walk.stop; walk.chunk += walk.size) {
        if (walk.chunk + HEADER_BYTES > window_end) {
            window_start = walk.chunk;
            window_end = MIN(walk.chunk + WINDOW_BYTES, walk.end);
            if (walk.windows++ >= MAX_WINDOWS ||
                !remote_read(walk.pid, walk.chunk, window, window_end - walk.chunk))
                break;
        }
        uint64_t header = window[(walk.chunk - window_start) / sizeof *window + 1];
        uint64_t in_use = header & PREVIOUS_IN_USE ? walk.size : 0;
        walk.count.bytes += in_use;
        walk.count.small_bytes += in_use <= MAX_FAST_BYTES ? in_use : 0;
        if (!(walk.size = chunk_size(header, walk.end - walk.chunk)))
            break;
    }
    free(window);
    *(struct chunk_walk *)argument = walk;
    return NULL;
}

/* A likely chunk soon after an address, or 0: where a chain of headers leaves a window. Chains that
 * start at stale headers tend to join the true one. */
static uint64_t guess_chunk(pid_t pid, uint64_t start)
{
    enum { TRIED_BYTES = 16 << 10, LEAST_CHAIN = 8 };
    uint64_t *window = xmalloc(WINDOW_BYTES), guess = 0;
    bool is_read = remote_read(pid, start, window, WINDOW_BYTES);
    for (uint64_t first = 0; is_read && !guess && first < TRIED_BYTES; first += HEADER_BYTES) {
        uint64_t at = first, size = 1, length = 0;
        for (; size && at < WINDOW_BYTES; at += size, length++)
            size = chunk_size(window[at / sizeof *window + 1], WINDOW_BYTES);
        guess = size && length >= LEAST_CHAIN ? start + at : 0;
    }
    free(window);
    return guess;
}

/* The program waits for this, so a second thread walks on from a guess. That counts only if the
 * first walk lands on the guess. */
bool glibc_count_chunks(pid_t pid, uint64_t start, uint64_t end, struct glibc_count *count)
{
    struct chunk_walk first = {pid, start, .stop = end, .end = end}, second = first;
    uint64_t middle = roundup(start + (end - start) / 2, HEADER_BYTES);
    uint64_t guess = end - start >= LEAST_SHARED_BYTES ? guess_chunk(pid, middle) : 0;
    if (guess) {
        first.stop = second.chunk = guess;
        struct job job = job_start("cairn-chunks", walk_chunks, &second);
        walk_chunks(&first);
        job_wait(job);
        if (first.chunk < guess)
            return false;
    }
    if (guess && first.chunk == guess) {
        first.stop = guess + 1; /* its header tells of the chunk before */
        walk_chunks(&first);
        *count = (struct glibc_count){first.count.bytes + second.count.bytes,
                                      first.count.small_bytes + second.count.small_bytes};
        return first.chunk > guess && second.chunk == end &&
               first.windows + second.windows <= MAX_WINDOWS;
    }
    first.stop = end;
    walk_chunks(&first);
    *count = first.count;
    return first.chunk == end;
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
        has_more_arenas |= area_may_be_glibc_arena(area);
    }
    areas_free(&areas);
    struct glibc_count count = {0};
    if (has_more_arenas || !glibc_count_chunks(pid, start, end, &count))
        return (struct glibc_count){0};

    /* glibc keeps no list of the blocks that it maps one by one. */
    uint64_t page = (uint64_t)getpagesize();
    VEC_EACH (claim, facts->claims)
        if (claim->owner == OWNER_LARGE_BLOCK && (claim->start < start || claim->start >= end))
            count.bytes += roundup(claim->end - claim->start + HEADER_BYTES, page);
    return count;
}
