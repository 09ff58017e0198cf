/* The figures that are drawn beside a timeline's chart: RSS, rates and the program's counters. */
#pragma once

#include "query/timeline/timeline.h"

enum gauge_kind {
    GAUGE_RSS,
    GAUGE_MAPPED,
    GAUGE_ALLOCS,  /* a value is what arose in the point's stretch */
    GAUGE_CPU,     /* likewise, in nanoseconds */
    GAUGE_COUNTER, /* a value holds from its point on */
};

struct gauge {
    enum gauge_kind kind;
    const char *name; /* of a counter; the profile's */
    int64_t *values;  /* by point of the timeline */
    size_t first;     /* the point from which it has a value */
};

struct gauges {
    VEC(struct gauge) all;
};

/* Those that are always 0 are left out, and on the axis of bytes so are those that do not repeat.
 */
struct gauges gauges_build(const struct timeline *timeline);
void gauges_free(struct gauges *gauges);
