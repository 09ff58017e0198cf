/* A column's values in a query's span, before any row is left out. */
#pragma once

#include "query/query.h"

struct span_values {
    const int64_t *values; /* by row; NULL if they cannot be known */
    int64_t *copy;         /* what holds them, unless the column does */
    /* For a level, when it was taken: one for each image if the column is a twin, else one in all.
     * NULL for other metrics. */
    struct instant *instants;
};

struct span_values span_values_of(const struct query *query, const struct profile_column *column);
void span_values_free(struct span_values *values);

/* The stored point at which the sum of a column's history is highest, or POINT_START. */
uint32_t span_find_highest(const struct query *query, const struct profile_column *column);
