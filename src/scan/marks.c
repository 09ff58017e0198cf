/* Follows the edges: from the roots to all that is reachable, and then among the lost blocks to
 * find their heads. Nothing recurses, so a list of any length is no trouble. */
#include "scan/scan.h"

#include "base/vec.h"
#include "scan/prefetcher.h"

/* What a lost block is until its state is known. scan_read leaves it as BLOCK_LOST_HEAD. */
enum { BLOCK_UNSEEN = BLOCK_LOST_HEAD, BLOCK_SEEN = BLOCK_REACHABLE + 1, BLOCK_CANDIDATE };

struct marking {
    VEC(uint32_t) pending;
    struct prefetcher prefetcher;
};

/* Gives `state` to all that a block leads to through blocks whose states are in the set `from`.
 * Returns the bytes of those blocks, if they are lost. */
static uint64_t spread(struct heap_graph *graph, struct marking *marking, uint32_t block,
                       unsigned from, uint8_t state)
{
    uint64_t bytes = 0;
    for (;; block = marking->pending.items[--marking->pending.count]) {
        size_t waiting = marking->pending.count;
        bool is_wide =
            waiting >= PREFETCH_DISTANCE && !(graph->ahead && graph->ahead[block] != block);
        prefetch_block(&marking->prefetcher, block,
                       is_wide ? marking->pending.items[waiting - PREFETCH_DISTANCE] : SCAN_NONE);
        for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1];
             edge++) {
            uint32_t target = graph->targets[edge];
            if (from >> graph->states[target] & 1) {
                graph->states[target] = state;
                bytes += state == BLOCK_LOST_BELOW ? graph->blocks[target].size : 0;
                VEC_PUSH(marking->pending, target);
            }
        }
        if (!marking->pending.count)
            return bytes;
    }
}

/* The first pass starts anew from each block that it has not seen. Nothing that came before such a
 * start leads to it. So, from the last to the first, a start is a head unless a later one has led
 * to it. */
static void find_heads(struct heap_graph *graph, struct marking *marking, struct scan_sums *sums)
{
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (graph->states[block] == BLOCK_UNSEEN) {
            graph->states[block] = BLOCK_CANDIDATE;
            spread(graph, marking, block, 1u << BLOCK_UNSEEN, BLOCK_SEEN);
        }
    }
    for (uint32_t block = graph->block_count; block--;) {
        if (graph->states[block] != BLOCK_CANDIDATE)
            continue;
        graph->states[block] = BLOCK_LOST_HEAD;
        uint64_t below = spread(graph, marking, block, 1u << BLOCK_SEEN | 1u << BLOCK_CANDIDATE,
                                BLOCK_LOST_BELOW);
        const struct scan_block *head = &graph->blocks[block];
        sums[head->site].lost_direct += head->size;
        sums[head->site].lost_by_head += head->size + below;
    }
}

void scan_mark(struct heap_graph *graph, struct scan_sums *sums)
{
    /* scan_read has marked what the roots point to, and some more. */
    struct marking marking = {
        .prefetcher = {graph, {PREFETCHED(graph->states)}, .may_find_lists = graph->places}};
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (graph->states[block] == BLOCK_REACHABLE)
            spread(graph, &marking, block, 1u << BLOCK_UNSEEN, BLOCK_REACHABLE);
    find_heads(graph, &marking, sums);
    VEC_FREE(marking.pending);
    for (uint32_t i = 0; i < graph->block_count; i++) {
        struct scan_sums *sum = &sums[graph->blocks[i].site];
        *(graph->states[i] == BLOCK_REACHABLE ? &sum->reachable : &sum->lost) +=
            graph->blocks[i].size;
    }
}
