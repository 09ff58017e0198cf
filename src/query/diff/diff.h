/* What changed between two profiles, by place. Make the queries with query_pair_init. */
#pragma once

#include "query/aggregate/table.h"
#include "query/diff/pair.h"
#include "query/notes/notes.h"

struct change {
    int64_t old, new;
    /* How far apart chance alone can put them: three standard deviations. 0 if they are exact. */
    int64_t noise;
};

static inline int64_t change_on(struct change change, enum side side)
{
    return side == SIDE_OLD ? change.old : change.new;
}

static inline int64_t change_amount(struct change change)
{
    return change.new - change.old;
}

static inline bool change_is_noise(struct change change)
{
    return change.noise && llabs(change_amount(change)) <= change.noise;
}

struct diff_row {
    struct place place;     /* as the new profile has it, or else the old */
    struct place old_place; /* its name is NULL if the old profile has no such place */
    struct change value;    /* `self`, or the cumulative cost, in which recursion counts once */
    struct change self;
};

/* The largest changes first, and noise last. On each side, the rows' `self`, `other_self` and
 * `unchanged_self` add up to `total`. */
struct diff {
    struct table_options options;
    VEC(struct diff_row) rows;
    size_t other_count, unchanged_count; /* places that changed but were cut; and that did not */
    struct change other_self;
    int64_t unchanged_self;
    struct change total;
    const char *metric;
    enum profile_unit unit;
    struct bounds bounds[SIDES];
    struct notes notes; /* what makes the two hard to compare, and each side's own */
};

/* Of the options, `histograms` and `callers` do nothing. The threshold is a share of the larger
 * total. The result refers to both profiles. */
struct diff diff_build(const struct query queries[SIDES], struct table_options options);
void diff_free(struct diff *diff);

/* The variance that each unit of the query's metric brings to a comparison with another profile; 0
 * if it is exact. */
double diff_sample_size(const struct query *query, const struct profile *other);

/* Differences in how they were recorded, then each side's own notes. */
struct notes diff_notes_collect(const struct query queries[SIDES]);
