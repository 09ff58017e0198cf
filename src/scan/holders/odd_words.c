/* Where types are missing, the blocks from one stack show what is usual for them. If only a few of
 * them point to the blocks from some other stack, those words are most likely left over from an
 * earlier use of the memory. */
#include "scan/holders/parts.h"

enum { RARITY = 20 }; /* fewer than one block in so many */

/* For a pair of stacks. */
union tally {
    struct {
        uint32_t blocks, last_block;
    };
    uint64_t packed;
};

static bool is_word(struct edge_mark mark)
{
    return mark.rank == RANK_WORD || mark.rank == RANK_INTERIOR_WORD;
}

/* Returns false if no block has a word of no type. */
static bool count_blocks(const struct holder_search *search, struct map *blocks_by_stack)
{
    const struct heap_graph *graph = search->graph;
    uint32_t edge = 0, edge_count = graph->first_edge[graph->block_count];
    while (edge < edge_count && !is_word(search->marks[edge]))
        edge++;
    for (uint32_t block = 0; edge < edge_count && block < graph->block_count; block++) {
        uint32_t stack = block_stack(search, block);
        map_put(blocks_by_stack, stack, map_get(blocks_by_stack, stack) + 1);
    }
    return edge < edge_count;
}

/* The first pass counts, and the second demotes. */
static void visit_words(struct holder_search *search, const struct map *blocks_by_stack,
                        struct map *pairs, bool is_counting)
{
    const struct heap_graph *graph = search->graph;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint32_t stack = block_stack(search, block);
        uint64_t all = map_get(blocks_by_stack, stack);
        for (uint32_t edge = graph->first_edge[block];
             all > RARITY && edge < graph->first_edge[block + 1]; edge++) {
            struct edge_mark *mark = &search->marks[edge];
            if (!is_word(*mark))
                continue;
            uint64_t pair = map_pair(stack, block_stack(search, graph->targets[edge]));
            union tally tally = {.packed = map_get(pairs, pair)};
            if (is_counting && (!tally.blocks || tally.last_block != block))
                map_put(pairs, pair, (union tally){{tally.blocks + 1, block}}.packed);
            else if (!is_counting && (uint64_t)tally.blocks * RARITY < all)
                mark->rank = mark->rank == RANK_WORD ? RANK_ODD_WORD : RANK_ODD_INTERIOR_WORD;
        }
    }
}

void words_demote_odd(struct holder_search *search)
{
    struct map blocks_by_stack = {0}, pairs = {0};
    if (count_blocks(search, &blocks_by_stack)) {
        visit_words(search, &blocks_by_stack, &pairs, true);
        visit_words(search, &blocks_by_stack, &pairs, false);
    }
    map_free(&blocks_by_stack);
    map_free(&pairs);
}
