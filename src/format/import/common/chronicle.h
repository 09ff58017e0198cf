/* Makes a timeline for a file that is read once, from start to end, and whose length is not known
 * before. Whenever there are too many points, every other one goes. */
#pragma once

#include "format/import/common/builder.h"

#define CHRONICLE_MAX_NS ((uint64_t)1 << 61)

struct timed_change {
    struct profile_change key;
    uint32_t metric;
    int64_t change;
};

struct chronicle {
    struct builder *builder;
    uint64_t step_ns;
    uint64_t due_ns; /* add a point when the file has reached this time */
    VEC(struct timed_change) changes;
    size_t merged; /* their number when they were last sorted and merged */
};

struct chronicle chronicle_begin(struct builder *builder, uint64_t least_step_ns);

/* A change since the latest point. The metric needs a `history`, and every sum has to fit. */
void chronicle_add(struct chronicle *chronicle, uint32_t row, uint32_t metric, int64_t change);

/* Its flags and its thread are filled in. Its time is at most CHRONICLE_MAX_NS. */
void chronicle_add_point(struct chronicle *chronicle, struct profile_point point);

/* Adds the last point, and gives the builder the timeline. */
void chronicle_finish(struct chronicle *chronicle, struct profile_point last);

void chronicle_free(struct chronicle *chronicle);
