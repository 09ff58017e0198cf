/* Divides the reading of a graph's nodes among threads, and puts the edges that they find together.
 */
#pragma once

#include "base/vec.h"
#include "scan/scan.h"

#include <stdbool.h>

/* A run of nodes, or a part of one large node. */
struct share {
    uint32_t first_node, end_node;
    bool is_part;        /* its edges are not counted in the graph until shares_join */
    uint64_t start, end; /* of the part */
    VEC(uint32_t) targets;
    VEC(struct edge_place) places;
    char padding[64]; /* keeps two threads' counts out of one cache line */
};

/* A zeroed one is empty. */
struct shares {
    VEC(struct share) list;
    _Atomic size_t next;
    _Atomic enum scan_outcome outcome;
};

/* Adds shares for a run of nodes, and returns how many of the threads that is worth. */
size_t shares_divide(struct shares *shares, const struct heap_graph *graph, uint32_t first_node,
                     uint32_t end_node, size_t thread_count);

/* For any thread. NULL once all have been taken. */
struct share *shares_take(struct shares *shares);

/* Moves their edges to the graph, in which `first_edge[n + 1]` has so far counted those of node n,
 * and frees them. */
void shares_join(struct shares *shares, struct heap_graph *graph, bool keeps_places);
