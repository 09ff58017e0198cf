/* Cumulative costs of things that paths are grouped by, other than their places: the function of a
 * line, or a pair of caller and callee. */
#pragma once

#include "query/paths.h"

/* Start with path_groups_begin, and put each path in at most one group. */
struct path_groups {
    struct paths paths; /* each has its group for a place; group 0 holds the rest */
    struct map numbers; /* by key */
    VEC(uint64_t) keys; /* by group */
};

struct path_groups path_groups_begin(const struct paths *paths);
void path_groups_free(struct path_groups *groups);

/* Returns the group of that key. Groups are numbered from 1, in the order of their first use. */
uint32_t path_groups_put(struct path_groups *groups, size_t path, uint64_t key);

/* By group, the cost of the stacks that pass through it, however often. `cumulative` is by path.
 * The caller frees the result. */
int64_t *path_groups_sum(const struct path_groups *groups, const int64_t *cumulative);
