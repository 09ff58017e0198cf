/* How allocators lay blocks out: what a block really takes, and what it keeps from the kernel. */
#pragma once

#include "record/heap/footprint.h"

enum heap_layout {
    LAYOUT_UNKNOWN, /* taken to round to 16 bytes, and to return single pages */
    LAYOUT_GLIBC,
    LAYOUT_JEMALLOC,
    LAYOUT_JEMALLOC_FINE, /* built with steps of 8 bytes, as Redis's own copy is */
    LAYOUT_TCMALLOC,
    LAYOUT_MIMALLOC,
};

/* By the first name in a process's `allocator`. */
enum heap_layout layout_named(const char *allocator);

/* The size and alignment of the least that it returns, as a power of two. */
unsigned layout_unit_bits(enum heap_layout layout);

struct size_class {
    uint64_t bytes;
    uint64_t slab_bytes; /* of the run of pages that is cut into such blocks; 0 for none */
};

struct size_class size_class_of(enum heap_layout layout, uint64_t size);

struct placement {
    struct address_range taken; /* with its header and padding */
    struct address_range kept;  /* whole units: its slab, or else those that it touches */
};

struct placement place_block(enum heap_layout layout, struct size_class class, uint64_t address);
