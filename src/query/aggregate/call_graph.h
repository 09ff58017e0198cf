/* Who calls whom, cut down to what one picture can show. Costs count a stack once, however often
 * it passes through a node or along an edge. Limits go by size, so costs may be negative. */
#pragma once

#include "query/aggregate/places.h"

/* A limit of 0 is none. Thresholds are shares of the total. */
struct call_graph_options {
    enum grouping by; /* one that follows stacks */
    size_t max_nodes;
    double node_threshold;
    /* Whatever these say, every node keeps an edge that leads to it from a root. */
    size_t max_edges, max_degree;
    double edge_threshold;
    bool without_edges;
};

struct graph_node {
    struct place place;
    int64_t value, self;
};

struct graph_edge {
    uint32_t caller, callee; /* nodes, never the same */
    int64_t value;
    bool indirect; /* some of it passes through places that were left out */
    bool leading;  /* these edges form a tree of the costliest ways to the nodes */
};

struct call_graph {
    struct call_graph_options options;
    VEC(struct graph_node) nodes; /* the costliest first */
    VEC(struct graph_edge) edges;
    size_t other_nodes, other_edges;
    int64_t other_self; /* with the nodes' `self`, it adds up to the total */
};

/* Where not all places fit, it keeps those where cost arises, divides or meets, rather than the
 * links of a chain that only pass it on. */
struct call_graph call_graph_build(const struct query *query, struct call_graph_options options);

void call_graph_free(struct call_graph *graph);
