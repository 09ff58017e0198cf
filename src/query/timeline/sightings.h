/* Where the program was at the points of a timeline. */
#pragma once

#include "query/timeline/timeline.h"

struct sightings {
    VEC(struct profile_sighting) threads;
};

/* The latest sighting, at a stored point, of each selected thread that was there then; running ones
 * come first. The caller frees the list. */
struct sightings sightings_at(const struct query *query, uint32_t point);

/* One stack that stands for a stretch. */
struct whereabouts {
    uint32_t stack;   /* 0: unknown */
    uint32_t process; /* or PROFILE_NONE */
};

/* By point of the timeline: the stack of the busiest selected thread. Where no thread was seen, and
 * on the axis of bytes, which has to repeat, it is the stack that allocated most in the stretch.
 * The caller frees the result. */
struct whereabouts *sightings_along(const struct timeline *timeline);

/* The allocation that took the heap to its peak: the tree's, or with --process that one's own. */
struct whereabouts sightings_of_peak(const struct query *query);

/* The call that an allocating stack is charged to, once wrappers are folded. */
struct call sightings_site(const struct query *query, struct whereabouts where);

/* One of the few stretches that a timeline is cut into, named after the function that was running.
 * Texts are the profile's. */
struct phase {
    uint64_t start, end; /* positions on the axis */
    const char *function;
    uint32_t process;
};

struct phases {
    VEC(struct phase) all; /* in order; where nothing was seen there is none */
};

/* `along` is from sightings_along. The caller frees the list. */
struct phases phases_find(const struct timeline *timeline, const struct whereabouts *along);
