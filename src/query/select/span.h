/* The part of the run that --at, --from and --to choose. */
#pragma once

#include "query/select/history.h"
#include "query/select/query.h"

/* Fills in query.span. The processes must be selected already. */
bool select_span(struct query *query, struct error *error);

/* The points that a metric's figures are taken between, unless the span is the whole run. */
static inline struct stretch span_stretch(const struct query *query, const char *metric_name)
{
    return metric_is_of_threads(metric_name) ? query->span.samples : query->span.heap;
}

/* A borrowed copy in which --at is a range from the start, so that levels give their highest so
 * far. */
static inline struct query span_as_range(const struct query *query)
{
    struct query ranged = *query;
    ranged.span.kind = query->span.kind == SPAN_RUN ? SPAN_RUN : SPAN_RANGE;
    return ranged;
}

struct bounds span_bounds(const struct query *query, const char *metric_name);

static inline bool stretch_contains(struct stretch stretch, uint32_t point)
{
    return point != PROFILE_NONE && point >= stretch.from + 1 && point < stretch.to + 1;
}

/* The highest that the whole heap was in a span, which points know even between stored instants.
 * 0 where that is not the query's peak: for the whole run, a filter or a pool. */
int64_t span_highest_heap(const struct query *query);

/* Fails, saying why, if the profile has no timeline, or lacks the axis of options.time_unit. */
bool timeline_require_axis(const struct query *query, struct error *error);

/* The point whose stretch has the peak of an image's heap, or with PROFILE_NONE of the tree's.
 * PROFILE_NONE if there is none. */
uint32_t point_of_peak(const struct profile *profile, uint32_t process);

struct span_values {
    const int64_t *values; /* by row; NULL if they cannot be known */
    int64_t *copy;         /* what holds them, unless the column does */
    /* For a level, when it was taken: one for each image of a per-process column, else one.
     * NULL for other metrics. */
    struct instant *instants;
};

struct span_values span_values_of(const struct query *query, const struct profile_column *column);
void span_values_free(struct span_values *values);

/* The stored point at which the sum of a column's history is highest, or POINT_START. */
uint32_t span_find_highest(const struct query *query, const struct profile_column *column);
