/* The places that count most along a timeline, as series that stack up to the selection's total. */
#pragma once

#include "query/places.h"
#include "query/timeline.h"

/* An instant at which every row's value is known. */
struct holders_instant {
    uint32_t stored; /* its index in profile.points; PROFILE_NONE for the exact peak */
    uint64_t position, time_ns;
    int64_t total;
};

struct holder {
    struct place place;
    int64_t weight;  /* what it is ranked by: its highest level, or the sum of its amounts */
    int64_t *values; /* by instant */
};

struct holders {
    const char *metric; /* "live" for "peak" */
    enum profile_unit unit;
    enum grouping by;
    bool amounts; /* a value is what arose since the instant before, as for "cpu"; else a level */
    bool is_whole_heap; /* so the points' heap_bytes bound the total between instants */
    VEC(struct holders_instant) instants;
    VEC(struct holder) largest; /* the largest first */
    struct holder other;        /* all the rest; it has no place */
    size_t other_count;
};

/* For the query's metric. There are no instants if that has no history of levels or totals. */
struct holders holders_build(const struct timeline *timeline, enum grouping by, size_t max_count);
void holders_free(struct holders *holders);
