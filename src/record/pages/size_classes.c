#include "record/pages/size_classes.h"

#include "base/text.h"

#include <sys/param.h>

enum {
    GLIBC_LEAST_CHUNK = 32,
    JEMALLOC_PAGE = 4096,
    JEMALLOC_MOST_SMALL = 14 << 10,
    TCMALLOC_PAGE = 8192,
    TCMALLOC_MOST_SMALL = 256 << 10,
    MIMALLOC_SLICE = 64 << 10,
    MIMALLOC_MOST_SMALL = 16 << 10,
    MIMALLOC_MOST_MEDIUM = 128 << 10,
    MIMALLOC_3_MOST_MEDIUM = 56 << 10,
};

enum heap_layout layout_named(const char *allocator)
{
    return text_starts_with(allocator, "glibc")      ? LAYOUT_GLIBC
           : text_starts_with(allocator, "jemalloc") ? LAYOUT_JEMALLOC
           : text_starts_with(allocator, "tcmalloc") ? LAYOUT_TCMALLOC
           : text_starts_with(allocator, "mimalloc") ? LAYOUT_MIMALLOC
                                                     : LAYOUT_UNKNOWN;
}

/* To one of `steps` sizes between two powers of two, which are at least `quantum` apart. */
static uint64_t round_in_steps(uint64_t size, uint64_t steps, uint64_t quantum)
{
    if (size <= 8)
        return 8;
    uint64_t power = (uint64_t)1 << (63 - __builtin_clzll(size - 1));
    return align_up(size, MAX(power / steps, quantum));
}

/* A slab is the fewest pages that blocks fill without a rest. */
static struct size_class jemalloc_class(uint64_t size, uint64_t quantum)
{
    uint64_t bytes = round_in_steps(size, 4, quantum);
    return (struct size_class){bytes,
                               bytes > JEMALLOC_MOST_SMALL
                                   ? 0
                                   : bytes / MIN(bytes & -bytes, JEMALLOC_PAGE) * JEMALLOC_PAGE};
}

/* A span wastes at most an eighth, and holds a quarter of a batch that goes to a thread's cache. */
static struct size_class tcmalloc_candidate(uint64_t size)
{
    uint64_t bytes = MIN(round_in_steps(size, 8, 16), align_up(size, TCMALLOC_PAGE));
    uint64_t least_blocks = MIN((64 << 10) / bytes, 32) / 4, span = TCMALLOC_PAGE;
    while (span % bytes > span / 8 || span / bytes < least_blocks)
        span += TCMALLOC_PAGE;
    return (struct size_class){bytes, span};
}

/* Of neighbouring classes with the same span and as many blocks in it, the largest remains. */
static struct size_class tcmalloc_class(uint64_t size)
{
    if (size > TCMALLOC_MOST_SMALL)
        return (struct size_class){align_up(size, TCMALLOC_PAGE), 0};
    struct size_class class = tcmalloc_candidate(size);
    while (class.bytes < TCMALLOC_MOST_SMALL) {
        struct size_class next = tcmalloc_candidate(class.bytes + 1);
        if (next.slab_bytes != class.slab_bytes ||
            next.slab_bytes / next.bytes != class.slab_bytes / class.bytes)
            break;
        class = next;
    }
    return class;
}

static struct size_class mimalloc_class(uint64_t size, uint64_t most_small, uint64_t most_medium)
{
    if (size > most_medium)
        return (struct size_class){align_up(size, MIMALLOC_SLICE), 0};
    uint64_t bytes = round_in_steps(size, 4, 16);
    return (struct size_class){bytes, (uint64_t)MIMALLOC_SLICE * (bytes > most_small ? 8 : 1)};
}

struct size_class size_class_of(enum heap_layout layout, uint64_t size)
{
    size = MAX(size, 1);
    switch (layout) {
    case LAYOUT_GLIBC:
        return (struct size_class){MAX(align_up(size + GLIBC_SIZE_WORD, 16), GLIBC_LEAST_CHUNK), 0};
    case LAYOUT_JEMALLOC:
        return jemalloc_class(size, 16);
    case LAYOUT_JEMALLOC_FINE:
        return jemalloc_class(size, 8);
    case LAYOUT_TCMALLOC:
        return tcmalloc_class(size);
    case LAYOUT_MIMALLOC:
        return mimalloc_class(size, MIMALLOC_MOST_SMALL, MIMALLOC_MOST_MEDIUM);
    case LAYOUT_MIMALLOC_3:
        return mimalloc_class(size, MIMALLOC_3_MOST_SMALL, MIMALLOC_3_MOST_MEDIUM);
    default:
        return (struct size_class){align_up(size, 16), 0};
    }
}
