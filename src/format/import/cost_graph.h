/* Turns a graph of calls into stacks.
 *
 * Costs are a flow: what enters a function by its callers leaves by its own lines and its calls.
 * Any set of paths that uses up that flow has the right cost for every line and every call. The
 * graph does not say which caller's share went where, so it is shared out in proportion, down to a
 * grain. Below that a share goes one way whole, which keeps the number of stacks near the size of
 * the graph. */
#pragma once

#include "format/import/common/builder.h"

struct graph_node {
    uint32_t thread;
    uint32_t function; /* a number from 1 that the nodes of one function share */
    bool is_repeat;    /* it stands for calls made while the function was already running */
};

/* A line of a function: its own cost, or that of the calls from there to one callee. */
struct graph_arc {
    uint32_t from, to; /* nodes; `to` is PROFILE_NONE for the line's own cost */
    uint32_t location;
    uint32_t entry; /* the location that is called */
    uint64_t calls;
};

struct graph_event {
    uint32_t metric;
    VEC(int64_t) costs; /* by arc, as far as it goes; their sum fits */
};

struct cost_graph {
    VEC(struct graph_node) nodes;
    VEC(struct graph_arc) arcs;
    VEC(struct graph_event) events;
    size_t function_count;
};

/* How far the functions' totals in the stacks are from those in the graph, for the first event. */
struct graph_fit {
    size_t inexact_functions;
    uint32_t worst_node;
    double worst_share; /* of the whole cost */
};

/* Counts of calls are charged to the entry of the callee, unless `calls_metric` is PROFILE_NONE. */
struct graph_fit cost_graph_add_stacks(const struct cost_graph *graph, uint32_t calls_metric,
                                       struct builder *builder);

void cost_graph_free(struct cost_graph *graph);

/* One event's costs in a call graph, as channels that stacks use up. */
struct channel {
    uint32_t from, to; /* `to` is PROFILE_NONE where the cost ends */
    uint32_t location; /* PROFILE_NONE for cost that callers claim and no line has */
    bool is_loop;      /* the part of a call's cost that comes back to the caller */
    int64_t left;
};

/* The largest first. */
struct channels {
    struct channel *first, *end;
};

struct flow_node {
    struct channels loops, onward;
    int64_t source; /* the cost that no caller brings */
};

/* At every node, the source and what comes in equal what goes out. */
struct flow {
    VEC(struct channel) channels;
    struct flow_node *nodes;
    int64_t total;
};

/* `*steps` is the work that may be spent on cycles. If it runs out, some cycles are not marked. */
struct flow flow_build(const struct cost_graph *graph, const struct graph_event *event,
                       int64_t *steps);
void flow_free(struct flow *flow);
