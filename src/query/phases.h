/* A timeline cut into a few stretches, each named after the function that was running. */
#pragma once

#include "query/sightings.h"

/* Texts are the profile's. */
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
