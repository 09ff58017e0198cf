/* A node's immediate dominator is the last node that all paths from the entries to it pass. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct flow_graph {
    uint32_t node_count;        /* below 2^31 */
    const uint32_t *first_edge; /* the edges of node n end where those of n + 1 begin */
    const uint32_t *targets;
    const uint32_t *entries;
    uint32_t entry_count;
};

enum { NO_DOMINATOR = UINT32_MAX };

/* For each node its immediate dominator, or NO_DOMINATOR if it has none or no path leads to it. The
 * caller frees the result. It takes 20 bytes a node, 8 for each edge that leads backwards, no
 * stack, and time in proportion to m log n. */
uint32_t *dominators_find(const struct flow_graph *graph);
