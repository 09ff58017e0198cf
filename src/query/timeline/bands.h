/* The places that count most along a timeline, as bands that stack up to the selection's total. */
#pragma once

#include "query/aggregate/places.h"
#include "query/timeline/timeline.h"

/* An instant at which every row's value is known. */
struct bands_instant {
    uint32_t stored; /* its index in profile.points; PROFILE_NONE for the exact peak */
    uint64_t position, time_ns;
    int64_t total;
};

struct band {
    struct place place;
    int64_t weight;  /* what it is ranked by: its highest level, or the sum of its amounts */
    int64_t *values; /* by instant */
};

struct bands {
    const char *metric; /* "live" for "peak" */
    enum profile_unit unit;
    enum grouping by;
    bool amounts; /* a value is what arose since the instant before, as for "cpu"; else a level */
    bool is_whole_heap; /* so the points' heap_bytes bound the total between instants */
    VEC(struct bands_instant) instants;
    VEC(struct band) largest; /* the largest first */
    struct band other;        /* all the rest; it has no place */
    size_t other_count;
};

/* The column that follows the query's metric through time, as levels or totals; or NULL. */
const struct profile_column *bands_find_column(const struct query *query);

/* There are no instants without such a column. With a `max_count` of 0 there is only the total,
 * as `other`, and places are not counted. */
struct bands bands_build(const struct timeline *timeline, enum grouping by, size_t max_count);

/* Those whose weight is below a share of the highest total, or of the sum of amounts, join `other`.
 */
void bands_gather_small(struct bands *bands, double threshold);
void bands_free(struct bands *bands);
