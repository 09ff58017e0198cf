#include "scan/prefetcher.h"

#include "base/bulk_memory.h"
#include "base/memory.h"

#include <stdlib.h>

enum {
    LEAST_BLOCKS = 1 << 18, /* a smaller graph stays in the cache */
    BLIND_SHARE = 32, /* of the blocks, that a walk takes unaided before it looks for a list */
    BLOCKS_TRIED = 4,
    EDGES_TRIED = 8,
    LEAST_LIST_LENGTH = 1024,
    MAX_LISTS = 4,
};

/* The block that a word points to, or else the block itself. */
static uint32_t next_in_list(const struct heap_graph *graph, uint32_t block, uint32_t word)
{
    uint32_t first = graph->first_edge[block], end = graph->first_edge[block + 1];
    for (uint32_t edge = first; edge < end && edge - first < EDGES_TRIED; edge++)
        if (graph->places[edge].word == word)
            return graph->targets[edge];
    return block;
}

static bool starts_scattered_list(const struct heap_graph *graph, uint32_t start, uint32_t word)
{
    uint32_t far_steps = 0;
    for (uint32_t block = start, length = 0; length < LEAST_LIST_LENGTH; length++) {
        uint32_t next = next_in_list(graph, block, word);
        if (next == block || next == start || graph->blocks[next].size != graph->blocks[start].size)
            return false;
        far_steps += blocks_are_far_apart(block, next);
        block = next;
    }
    return far_steps > LEAST_LIST_LENGTH / 4;
}

/* By doubling, for all blocks of a size at once. Those reads do not wait for each other. */
static void look_ahead_in_lists(struct heap_graph *graph, uint64_t size, uint32_t word)
{
    uint32_t count = graph->block_count;
    uint32_t *near = bulk_memory_table(count, sizeof *near),
             *far = bulk_memory_table(count, sizeof *far);
    for (uint32_t block = 0; block < count; block++)
        near[block] = graph->blocks[block].size == size ? next_in_list(graph, block, word) : block;
    for (uint32_t distance = 1; distance < PREFETCH_DISTANCE; distance *= 2) {
        for (uint32_t block = 0; block < count; block++)
            far[block] = near[near[block]];
        uint32_t *spare = near;
        near = far;
        far = spare;
    }
    for (uint32_t block = 0; graph->ahead && block < count; block++)
        if (near[block] == block)
            near[block] = graph->ahead[block];
    free(far);
    free(graph->ahead);
    graph->ahead = near;
}

static void look_for_list(struct prefetcher *prefetcher, uint32_t block)
{
    struct heap_graph *graph = prefetcher->graph;
    uint32_t patience = graph->block_count / BLIND_SHARE;
    if (!prefetcher->may_find_lists || prefetcher->list_count == MAX_LISTS ||
        ++prefetcher->blind_steps < patience)
        return;
    if (prefetcher->blind_steps == patience + BLOCKS_TRIED)
        prefetcher->blind_steps = 0;
    uint32_t first = graph->first_edge[block], end = graph->first_edge[block + 1];
    for (uint32_t edge = first; edge < end && edge - first < EDGES_TRIED; edge++) {
        if (graph->targets[edge] != prefetcher->last_block &&
            starts_scattered_list(graph, block, graph->places[edge].word) &&
            headroom_can_spare(2 * sizeof *graph->ahead * graph->block_count)) {
            look_ahead_in_lists(graph, graph->blocks[block].size, graph->places[edge].word);
            prefetcher->list_count++;
            prefetcher->blind_steps = 0;
            return;
        }
    }
}

void prefetch_far_block(struct prefetcher *prefetcher, uint32_t block, uint32_t upcoming)
{
    const struct heap_graph *graph = prefetcher->graph;
    if (graph->block_count < LEAST_BLOCKS)
        return;
    if (upcoming == SCAN_NONE) {
        if (!graph->ahead || graph->ahead[block] == block) {
            look_for_list(prefetcher, block);
            return;
        }
        upcoming = graph->ahead[block];
        __builtin_prefetch(&graph->ahead[upcoming]);
    }
    uint32_t now = prefetcher->count++;
    prefetcher->upcoming[now % PREFETCH_DISTANCE] = upcoming;
    __builtin_prefetch(&graph->first_edge[upcoming]);
    prefetch_entries(prefetcher->by_block, upcoming);

    uint32_t edge =
        graph->first_edge[prefetcher->upcoming[(now - PREFETCH_DISTANCE / 3) % PREFETCH_DISTANCE]];
    __builtin_prefetch(&graph->targets[edge]);
    prefetch_entries(prefetcher->by_edge, edge);

    uint32_t soon = prefetcher->upcoming[(now - 2 * PREFETCH_DISTANCE / 3) % PREFETCH_DISTANCE];
    uint32_t first = graph->first_edge[soon], end = graph->first_edge[soon + 1];
    for (edge = first; edge < end && edge - first < PREFETCHED_TARGETS; edge++) {
        __builtin_prefetch(&graph->first_edge[graph->targets[edge]]);
        prefetch_entries(prefetcher->by_block, graph->targets[edge]);
    }
}
