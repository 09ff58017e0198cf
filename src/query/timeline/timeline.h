/* A query's part of the run, point by point. Beside it are history.h (each row's value at a point),
 * bands.h (stacked series) and sightings.h (where the threads were, and the phases). */
#pragma once

#include "query/select/span.h"

/* A point of the axis, and the stretch since the one before. Figures are the whole tree's. */
struct timeline_point {
    uint32_t stored;   /* its index in profile.points */
    uint64_t position; /* on the axis: nanoseconds, or bytes allocated plus freed */
    uint64_t time_ns;
    uint64_t live_bytes;                          /* at the instant */
    uint64_t heap_bytes, mapped_bytes, rss_bytes; /* the highest in the stretch */
    uint64_t allocs, allocated_bytes, cpu_ns;     /* in the stretch */
    bool peak;                                    /* the heap's peak is in the stretch */
};

struct timeline {
    const struct query *query;
    enum time_unit unit;
    uint32_t origin;     /* the stored point at which the axis starts, or POINT_START */
    uint64_t start, end; /* positions */
    VEC(struct timeline_point) points;
};

/* On the axis of options.time_unit, from options.from to options.to. It has no points if the
 * profile has none. The query must outlast it. */
struct timeline timeline_build(const struct query *query);

static inline void timeline_free(struct timeline *timeline)
{
    VEC_FREE(timeline->points);
}

uint64_t timeline_position(const struct timeline *timeline, uint32_t stored_point);

/* The position of an instant that is no point, such as a peak. Bytes are known at points only, so
 * there it is that of the axis's next point. */
uint64_t timeline_position_of_time(const struct timeline *timeline, uint64_t time_ns);
