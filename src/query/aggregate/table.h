/* Costs by place, the costliest first. */
#pragma once

#include "query/aggregate/call_figures.h"
#include "query/aggregate/estimate.h"
#include "query/aggregate/histograms.h"
#include "query/aggregate/places.h"

#define TABLE_MAX_CALLERS 8

struct table_options {
    enum grouping by;
    bool cumulative;  /* rank places by what they and their callees cost */
    size_t max_rows;  /* 0: no limit */
    double threshold; /* the least share of the total that earns a row */
    bool histograms, callers;
    bool names_last; /* a place that alone is past max_rows gets the row of the others */
};

struct table_caller {
    const char *name;
    int64_t value; /* the part of the row that came through this caller and those before it */
};

struct table_row {
    struct place place;
    int64_t value; /* `self`, or the cumulative cost, in which recursion counts once */
    int64_t self;
    struct interval interval;     /* of `value`, if the table has intervals */
    int64_t runtime;              /* the part of `value` that is the runtime's own */
    int64_t indirect;             /* the part of a lost `value` that hangs from a head */
    bool is_partial;              /* it is a count of calls that leaves some out */
    bool is_foreign;              /* with --mine, its stacks have none of the user's code */
    struct histograms histograms; /* of all the place's blocks, whatever the metric */

    /* The costliest caller, then its costliest, and so on. */
    struct table_caller callers[TABLE_MAX_CALLERS];
    size_t caller_count;
};

/* The rows' `self` and `other_self` add up to `total`. */
struct table {
    struct table_options options;
    VEC(struct table_row) rows;
    size_t other_count; /* places that were cut */
    int64_t other_self;
    int64_t total, wider_total; /* see metric_wider_total */
    bool has_intervals;
    struct call_figures *calls; /* NULL unless it is by function, and they go with the metric */
    const char *metric;
    enum profile_unit unit;
};

struct table table_build(const struct query *query, const struct metric *metric,
                         struct table_options options);
void table_free(struct table *table);
