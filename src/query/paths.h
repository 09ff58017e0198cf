/* The stacks of a selection as a tree of places: inlined calls are spelled out, wrappers are
 * folded, and stacks that pass through the same places are one. */
#pragma once

#include "query/places.h"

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

/* Adds to each path's sum those of all the paths that continue it. */
void paths_accumulate(const struct paths *paths, int64_t *sums);

/* By path, whether its place is absent from the rest of it. The caller frees the result. */
bool *paths_find_outermost(const struct paths *paths, size_t place_count);
