/* Chooses the edges that hold their blocks: the best ranked into each. Those alone may leave a
 * cycle out of reach, as when a weak word points to a tree whose nodes point to their parents. Then
 * the best edge that leads into it counts as well. */
#include "scan/holders/parts.h"

#include "base/bulk_memory.h"
#include "base/invariant.h"
#include "base/memory.h"
#include "scan/holders/queue.h"

struct standing {
    uint8_t rank : 4; /* that an edge needs */
    uint8_t is_reached : 1;
};

struct choice {
    struct holder_search *search;
    uint32_t edge_count; /* of the blocks. The numbers of the roots' edges follow */
    struct standing *standings;
    struct queue blocks;
    struct queue postponed[RANK_NONE]; /* edges */
};

static struct edge_mark *find_edge(const struct choice *choice, uint32_t edge, uint32_t *target)
{
    struct holder_search *search = choice->search;
    if (edge < choice->edge_count) {
        *target = search->graph->targets[edge];
        return &search->marks[edge];
    }
    struct root_edge *root = &search->root_edges.items[edge - choice->edge_count];
    *target = root->target;
    return &root->mark;
}

static void try_edge(struct choice *choice, uint32_t edge, bool is_last_resort)
{
    uint32_t target;
    struct edge_mark *mark = find_edge(choice, edge, &target);
    struct standing *standing = &choice->standings[target];
    if (mark->rank == RANK_NONE)
        return;
    if (standing->is_reached) {
        mark->is_chosen = mark->rank <= standing->rank && !mark->is_exclusive;
    } else if (mark->rank <= standing->rank || is_last_resort) {
        mark->is_chosen = true;
        *standing = (struct standing){mark->rank, true};
        if (graph_has_edges(choice->search->graph, target))
            queue_add(&choice->blocks, target);
    } else {
        queue_add(&choice->postponed[mark->rank], edge);
    }
}

static bool take_postponed(struct choice *choice, uint32_t *edge)
{
    for (size_t rank = 0; rank < COUNT_OF(choice->postponed); rank++)
        if (queue_take(&choice->postponed[rank], edge))
            return true;
    return false;
}

static void mark_chosen(struct choice *choice)
{
    const struct heap_graph *graph = choice->search->graph;
    uint32_t all_edges = choice->edge_count + (uint32_t)choice->search->root_edges.count;
    for (uint32_t block = 0; block < graph->block_count; block++)
        choice->standings[block].rank = RANK_NONE;
    for (uint32_t edge = 0, target; edge < all_edges; edge++) {
        const struct edge_mark *mark = find_edge(choice, edge, &target);
        if (mark->rank < choice->standings[target].rank)
            choice->standings[target].rank = mark->rank;
    }
    for (uint32_t edge = choice->edge_count; edge < all_edges; edge++)
        try_edge(choice, edge, false);
    struct prefetcher prefetcher = {choice->search->graph,
                                    {PREFETCHED(choice->standings)},
                                    .by_edge = {PREFETCHED(choice->search->marks)}};
    for (uint32_t block, edge;;) {
        if (queue_take_block(&choice->blocks, &prefetcher, &block)) {
            for (edge = graph->first_edge[block]; edge < graph->first_edge[block + 1]; edge++) {
                prefetch_edge(&prefetcher, edge, graph->first_edge[block + 1]);
                try_edge(choice, edge, false);
            }
        } else if (take_postponed(choice, &edge)) {
            try_edge(choice, edge, true);
        } else {
            return;
        }
    }
}

/* `degrees` count up to 2. A shared_ptr has two pointers to one block, which are one edge here. */
static void keep_chosen(struct holder_search *search, uint8_t *degrees)
{
    struct heap_graph *graph = search->graph;
    uint32_t kept = 0, edge = 0;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint32_t first = graph->first_edge[block] = kept;
        for (; edge < graph->first_edge[block + 1]; edge++) {
            uint32_t target = graph->targets[edge], label = search->marks[edge].label;
            if (!search->marks[edge].is_chosen ||
                (kept > first && graph->targets[kept - 1] == target &&
                 graph->places[kept - 1].word == label))
                continue;
            graph->targets[kept] = target;
            graph->places[kept++] = (struct edge_place){.word = label};
            degrees[target] += degrees[target] < 2;
        }
    }
    graph->first_edge[graph->block_count] = kept;

    struct root_edge *roots = search->root_edges.items;
    kept = 0;
    VEC_EACH (root, search->root_edges) {
        if (!root->mark.is_chosen || (kept && roots[kept - 1].target == root->target &&
                                      roots[kept - 1].mark.label == root->mark.label))
            continue;
        degrees[root->target] += degrees[root->target] < 2;
        roots[kept++] = *root;
    }
    search->root_edges.count = kept;
}

uint8_t *edges_choose(struct holder_search *search)
{
    const struct heap_graph *graph = search->graph;
    struct choice choice = {search, graph->first_edge[graph->block_count],
                            .standings =
                                bulk_memory_table(graph->block_count, sizeof(struct standing))};
    mark_chosen(&choice);
    free(choice.standings);
    queue_free(&choice.blocks);
    for (size_t rank = 0; rank < COUNT_OF(choice.postponed); rank++)
        queue_free(&choice.postponed[rank]);

    uint8_t *degrees = bulk_memory_table(graph->block_count, 1);
    keep_chosen(search, degrees);
    free(search->marks);
    search->marks = NULL;
    INVARIANT(!memchr(degrees, 0, graph->block_count));
    return degrees;
}
