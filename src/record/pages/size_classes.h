/* How allocators lay blocks out: what a block really takes, and what it keeps from the kernel. */
#pragma once

#include "record/heap/footprint.h"

enum { GLIBC_SIZE_WORD = 8 }; /* before each block */

enum heap_layout {
    LAYOUT_UNKNOWN, /* taken to round to 16 bytes, and to return single pages */
    LAYOUT_GLIBC,
    LAYOUT_JEMALLOC,
    LAYOUT_JEMALLOC_FINE, /* built with steps of 8 bytes, as Redis's own copy is */
    LAYOUT_TCMALLOC,
    LAYOUT_MIMALLOC,
    LAYOUT_MIMALLOC_3, /* whose slabs begin with a header */
};

/* By the first name in a process's `allocator`. */
enum heap_layout layout_named(const char *allocator);

/* mimalloc 3 puts greater blocks into larger slabs. Their sizes are multiples of the step, and a
 * slab's header is smaller than that. */
enum { MIMALLOC_3_MOST_SMALL = 7 << 10, MIMALLOC_3_STEP = 2 << 10 };

/* The variant that a block's address gives away, or else `layout`. */
static inline enum heap_layout layout_shown_by(enum heap_layout layout, uint64_t address,
                                               uint64_t size)
{
    if (layout == LAYOUT_JEMALLOC && address % 16 && size > 8)
        return LAYOUT_JEMALLOC_FINE;
    if (layout == LAYOUT_MIMALLOC && address % MIMALLOC_3_STEP && size > MIMALLOC_3_MOST_SMALL)
        return LAYOUT_MIMALLOC_3;
    return layout;
}

/* The size and alignment of the least that it returns, as a power of two. */
static inline unsigned layout_unit_bits(enum heap_layout layout)
{
    return layout >= LAYOUT_MIMALLOC ? 16 : layout == LAYOUT_TCMALLOC ? 13 : 12;
}

static inline uint64_t align_up(uint64_t value, uint64_t power_of_two)
{
    return (value + power_of_two - 1) & -power_of_two;
}

struct size_class {
    uint64_t bytes;
    uint64_t slab_bytes; /* of the run of pages that is cut into such blocks; 0 for none */
};

struct size_class size_class_of(enum heap_layout layout, uint64_t size);

struct placement {
    struct address_range taken; /* with its header and padding */
    struct address_range kept;  /* whole units: its slab, or else those that it touches */
};

/* A slab starts on a unit, and a whole number of blocks before this one. Where several starts fit,
 * this takes the nearest. 0 if none does, as for a block that was asked to be aligned. */
static inline uint64_t find_slab(struct size_class class, uint64_t unit, uint64_t address)
{
    uint64_t offset = address & (unit - 1);
    if (class.slab_bytes == unit)
        return address - offset;
    for (; offset + class.bytes <= class.slab_bytes && offset < address; offset += unit)
        if ((uint32_t)offset % (uint32_t) class.bytes == 0)
            return address - offset;
    return 0;
}

static inline struct placement place_block(enum heap_layout layout, struct size_class class,
                                           uint64_t address)
{
    uint64_t unit = (uint64_t)1 << layout_unit_bits(layout);
    uint64_t start = layout == LAYOUT_GLIBC ? address - GLIBC_SIZE_WORD : address;
    struct address_range taken = {start, start + class.bytes};
    struct address_range touched = {start & -unit, align_up(taken.end, unit)};
    if (!class.slab_bytes) {
        bool has_own_pages = layout != LAYOUT_GLIBC && layout != LAYOUT_UNKNOWN;
        return (struct placement){has_own_pages ? touched : taken, touched};
    }
    uint64_t header = layout == LAYOUT_MIMALLOC_3 ? address % MIMALLOC_3_STEP : 0;
    uint64_t slab = find_slab(class, unit, address - header), end = slab + class.slab_bytes;
    if (!slab || taken.end > end)
        return (struct placement){taken, touched};
    /* What is too small for a block at either end is padding. */
    if (taken.start - slab < class.bytes)
        taken.start = slab;
    if (end - taken.end < class.bytes)
        taken.end = end;
    return (struct placement){taken, {slab, end}};
}
