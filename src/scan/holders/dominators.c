/* Semidominators as Lengauer and Tarjan find them, and then each dominator as the nearest common
 * ancestor of the node's parent and its semidominator (Georgiadis, Tarjan and Werneck). Nodes go
 * by their numbers in a depth-first search, where 0 stands for the entries. */
#include "scan/holders/dominators.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/vec.h"

#include <sys/param.h>

/* From a node that the search finds later than the target. Only those need to be kept. */
struct backward_edge {
    uint32_t source;
    union {
        uint32_t target;
        uint32_t next; /* 1 + the index of the next with that target, or 0 */
    };
};

/* In a node's semidominator, until its turn: it has an edge to its parent. Every node of a doubly
 * linked list has one, so those are not kept as the others are. */
static const uint32_t POINTS_TO_PARENT = 1u << 31;

static void lower_semi(uint32_t *semi, uint32_t bound)
{
    *semi = MIN(*semi & ~POINTS_TO_PARENT, bound) | (*semi & POINTS_TO_PARENT);
}

struct search {
    const struct flow_graph *graph;
    uint32_t *numbers; /* by node; 0 until it is found */
    uint32_t count;
    uint32_t *parents, *semis;
    uint32_t *spare[2]; /* each step has its own use for these */
    VEC(struct backward_edge) backward;
};

static void number_nodes(struct search *search)
{
    const struct flow_graph *graph = search->graph;
    uint32_t *next_edges = search->spare[0], *edge_ends = search->spare[1];
    next_edges[0] = 0;
    edge_ends[0] = graph->entry_count;
    search->count = 1;
    for (uint32_t at = 0; at || next_edges[0] < edge_ends[0];) {
        if (next_edges[at] == edge_ends[at]) {
            at = search->parents[at];
            continue;
        }
        uint32_t node = (at ? graph->targets : graph->entries)[next_edges[at]++];
        uint32_t number = search->numbers[node];
        if (!number) {
            number = search->numbers[node] = search->count++;
            search->parents[number] = search->semis[number] = at;
            next_edges[number] = graph->first_edge[node];
            edge_ends[number] = graph->first_edge[node + 1];
            at = number;
        } else if (at < number) {
            lower_semi(&search->semis[number], at);
        } else if (number == search->parents[at]) {
            search->semis[at] |= POINTS_TO_PARENT;
        } else if (at > number) {
            VEC_PUSH(search->backward, (struct backward_edge){.source = at, .target = number});
        }
    }
}

/* The least semidominator on the path from `node` up to, but without, the first ancestor whose
 * number is at most `limit`. Halves that path. */
static uint32_t least_on_path(uint32_t *ancestors, uint32_t *least, uint32_t node, uint32_t limit)
{
    uint32_t result = UINT32_MAX;
    for (; node > limit; node = ancestors[node]) {
        uint32_t ancestor = ancestors[node];
        if (ancestor > limit) {
            least[node] = MIN(least[node], least[ancestor]);
            ancestors[node] = ancestors[ancestor];
        }
        result = MIN(result, least[node]);
    }
    return result;
}

static void find_semidominators(struct search *search)
{
    /* Until a node's turn, its entry in `least` starts the list of its backward edges. */
    uint32_t *ancestors = search->spare[0], *least = search->spare[1];
    memcpy(ancestors, search->parents, search->count * sizeof *ancestors);
    memset(least, 0, search->count * sizeof *least);
    struct backward_edge *edges = search->backward.items;
    for (uint32_t i = 0; i < search->backward.count; i++) {
        uint32_t target = edges[i].target;
        edges[i].next = least[target];
        least[target] = i + 1;
    }
    for (uint32_t node = search->count; --node;) {
        uint32_t semi = search->semis[node] & ~POINTS_TO_PARENT;
        for (uint32_t edge = least[node]; edge; edge = edges[edge - 1].next) {
            uint32_t found = least_on_path(ancestors, least, edges[edge - 1].source, node);
            semi = MIN(semi, found);
        }
        if (search->semis[node] & POINTS_TO_PARENT)
            lower_semi(&search->semis[search->parents[node]], semi);
        least[node] = search->semis[node] = semi;
    }
}

/* Turns the parents into dominators. Stepping up one dominator at a time would be quadratic in a
 * list whose items are also in a table, so each node has a jump of 2^k - 1 steps as well. */
static void find_dominators(struct search *search)
{
    uint32_t *dominators = search->parents, *jumps = search->spare[0], *depths = search->spare[1];
    dominators[0] = jumps[0] = depths[0] = 0;
    for (uint32_t node = 1; node < search->count; node++) {
        uint32_t semi = search->semis[node], above = dominators[node];
        while (above > semi)
            above = jumps[above] > semi ? jumps[above] : dominators[above];
        dominators[node] = above;
        depths[node] = depths[above] + 1;
        uint32_t jump = jumps[above];
        bool can_double = depths[above] - depths[jump] == depths[jump] - depths[jumps[jump]];
        jumps[node] = can_double ? jumps[jump] : above;
    }
}

uint32_t *dominators_find(const struct flow_graph *graph)
{
    size_t count = (size_t)graph->node_count + 1;
    struct search search = {.graph = graph};
    uint32_t **arrays[] = {&search.numbers, &search.parents, &search.semis, &search.spare[0],
                           &search.spare[1]};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = bulk_memory_table(count, sizeof(uint32_t));
    number_nodes(&search);
    find_semidominators(&search);
    VEC_FREE(search.backward);
    find_dominators(&search);

    uint32_t *nodes = search.spare[0], *result = search.numbers;
    for (uint32_t node = 0; node < graph->node_count; node++)
        nodes[search.numbers[node]] = node;
    nodes[0] = NO_DOMINATOR;
    for (uint32_t node = 0; node < graph->node_count; node++)
        result[node] = nodes[search.parents[search.numbers[node]]];
    for (size_t i = 1; i < COUNT_OF(arrays); i++)
        free(*arrays[i]);
    return result;
}
