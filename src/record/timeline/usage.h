/* The resident memory and CPU time of the whole tree, as read now and then. A zeroed one is empty.
 */
#pragma once

#include "profile/profile.h"

struct usage_reading {
    uint64_t time_ns;          /* since the recording began */
    uint64_t rss, highest_rss; /* then, and since the reading before */
    uint64_t cpu_ns;           /* so far */
};

typedef VEC(struct usage_reading) usage_series;

/* Merges neighbours, so the series stays bounded. Times never go back. */
void usage_add(usage_series *series, struct usage_reading reading);

/* Gives the profile's points their RSS, and their CPU time by interpolation. */
void usage_fill(const usage_series *series, struct profile *profile);
