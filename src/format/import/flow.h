/* One event's costs in a call graph, as channels that stacks use up. */
#pragma once

#include "format/import/cost_graph.h"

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
