/* Tells the blocks that a program can still reach from those that it has lost. As in a conservative
 * garbage collector, any aligned word that points at a block or into it keeps that block alive. */
#pragma once

#include "scan/graph.h"

/* A scan takes about so much memory for each block, and more for each edge. */
enum { SCAN_BYTES_PER_BLOCK = 28 };

struct scan_options {
    bool keeps_edges;      /* otherwise only those are kept that scan_mark needs */
    unsigned thread_count; /* at most; 0 is 1 */
    uint64_t cpu_limit_ns; /* for each thread; 0: none */
    /* Whether a word in a root that `has_allocator` is only the allocator's own note of an address.
     * Several threads may ask at once. May be NULL. */
    bool (*is_allocators_word)(void *context, const struct scan_root *root,
                               const struct scan_block *block, uint64_t value);
    void *context;
    /* Unless it is NULL, the bytes of a block that the program may use beyond those it asked for.
     */
    uint64_t (*slack_of)(uint64_t size);
};

enum scan_outcome { SCAN_DONE, SCAN_OUT_OF_TIME, SCAN_OUT_OF_MEMORY };

/* The step that reads the program's memory, in order of address. The graph has all that a scan is
 * given, and its blocks do not overlap. */
enum scan_outcome scan_read(struct heap_graph *graph, const struct scan_options *options);

/* A site's bytes. */
struct scan_sums {
    uint64_t reachable, lost;
    uint64_t lost_direct;  /* the heads among `lost` */
    uint64_t lost_by_head; /* those heads, and all that hangs from them, of whatever site */
};

/* After scan_read: gives each block its state, and adds to `sums`, which has an entry for every
 * site. It reads no memory. */
void scan_mark(struct heap_graph *graph, struct scan_sums *sums);

/* Frees what those two have added. */
void scan_free(struct heap_graph *graph);
