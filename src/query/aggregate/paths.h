/* The stacks of a selection as a tree of places: inlined calls are spelled out, wrappers are
 * folded, only the callers that the query shows are there, and stacks that pass through the same
 * places are one. */
#pragma once

#include "query/aggregate/places.h"

/* Path 0 is the root and has no place. Every other has a lower parent. */
struct path {
    uint32_t parent, place;
};

struct paths {
    VEC(struct path) all;
    uint32_t *of_row; /* 0 for rows that were left out */
    size_t row_count;
};

struct path_options {
    const int64_t *values; /* if set, rows whose value is 0 are left out */
    bool merge_repeats;    /* a place that calls itself appears once */
};

struct paths paths_build(const struct query *query, struct places *places,
                         struct path_options options);
void paths_free(struct paths *paths);

/* By path, the sum of `values` over the rows that end there. The caller frees the result. */
int64_t *paths_sum_rows(const struct paths *paths, const int64_t *values);

/* Likewise over the rows that end there or pass through it. */
int64_t *paths_sum_through(const struct paths *paths, const int64_t *values);

/* Paths may be put in groups, such as the function of a line, or a pair of caller and callee.
 * `groups` is by path; if it is NULL, the groups are the places. The caller frees each result. */

/* By path, whether its group is absent from the rest of it. */
bool *paths_find_outermost(const struct paths *paths, const uint32_t *groups, size_t group_count);

/* By group, the cost of the stacks that pass through it, however often. `through` is from
 * paths_sum_through. */
int64_t *paths_sum_groups(const struct paths *paths, const uint32_t *groups, size_t group_count,
                          const int64_t *through);
