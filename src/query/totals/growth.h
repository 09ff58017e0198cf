/* Costs by place, beside their growth since an earlier profile of the same recording. */
#pragma once

#include "query/aggregate/places.h"

enum growth_order { GROWTH_BY_VALUE, GROWTH_BY_GROWTH, GROWTH_BY_NAME, GROWTH_ORDERS };

/* Tells a place from all others, in every profile of one recording. */
typedef uint64_t place_key;

struct growth_options {
    enum grouping by;
    enum growth_order order;
    /* Only the stacks that begin, at the leaf, with these places; the rows are then their next
     * callers. Under a thread or a process come the functions that it charges. A place that calls
     * itself appears once. */
    const place_key *trail;
    size_t depth;
};

struct growth_row {
    struct place place;
    place_key key;
    int64_t value, growth;
    bool has_callers;
};

/* The rows add up to the totals. None is 0 in both. */
struct growth {
    enum grouping by; /* of the rows */
    VEC(struct growth_row) rows;
    int64_t value, growth;
};

/* The queries have the same metric. If `before` is NULL, all has grown from nothing. */
struct growth growth_build(const struct query *now, const struct query *before,
                           struct growth_options options);
void growth_free(struct growth *growth);
