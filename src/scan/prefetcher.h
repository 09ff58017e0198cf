/* A walk through millions of blocks would spend nearly all its time waiting for memory. This
 * fetches what the walk will need a few blocks later: first a block's own entries, then its edges,
 * and then the entries of their targets. It changes no result. */
#pragma once

#include "scan/graph.h"

enum { PREFETCH_DISTANCE = 16, PREFETCHED_TABLES = 4, PREFETCHED_TARGETS = 4 };

/* Blocks this near to the last are in the cache already, or the processor foresees them. */
enum { PREFETCH_NEAR = 64 };

struct prefetched_table {
    const void *entries; /* NULL ends a list */
    size_t entry_size;
};

#define PREFETCHED(array) ((struct prefetched_table){array, sizeof *(array)})

struct prefetcher {
    struct heap_graph *graph;
    struct prefetched_table by_block[PREFETCHED_TABLES], by_edge[PREFETCHED_TABLES];
    bool may_find_lists; /* the graph's places are intact */

    /* The rest starts zeroed. */
    uint32_t upcoming[PREFETCH_DISTANCE];
    uint32_t count, last_block;
    uint32_t blind_steps, list_count;
};

static inline __attribute__((always_inline)) void
prefetch_entries(const struct prefetched_table *tables, uint32_t index)
{
    for (size_t i = 0; i < PREFETCHED_TABLES && tables[i].entries; i++)
        __builtin_prefetch((const char *)tables[i].entries + index * tables[i].entry_size);
}

/* For a loop over the edges of a large block, which end before `end`. */
static inline __attribute__((always_inline)) void prefetch_edge(const struct prefetcher *prefetcher,
                                                                uint32_t edge, uint32_t end)
{
    if (end - edge <= PREFETCH_DISTANCE)
        return;
    uint32_t target = prefetcher->graph->targets[edge + PREFETCH_DISTANCE];
    __builtin_prefetch(&prefetcher->graph->first_edge[target]);
    prefetch_entries(prefetcher->by_block, target);
}

static inline bool blocks_are_far_apart(uint32_t first, uint32_t second)
{
    return first - second + PREFETCH_NEAR > 2 * PREFETCH_NEAR;
}

void prefetch_far_block(struct prefetcher *prefetcher, uint32_t block, uint32_t upcoming);

/* Call it as the walk comes to a block. `upcoming` is the one that it will come to
 * PREFETCH_DISTANCE blocks later, or SCAN_NONE if it cannot know, as along a list. */
static inline void prefetch_block(struct prefetcher *prefetcher, uint32_t block, uint32_t upcoming)
{
    if (blocks_are_far_apart(block, prefetcher->last_block))
        prefetch_far_block(prefetcher, block, upcoming);
    prefetcher->last_block = block;
}
