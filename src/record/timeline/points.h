/* Turns a running timeline into a profile's points, marks and readings. */
#pragma once

#include "record/timeline/timeline.h"

/* Also sets the profile's duration. `now` is in ticks. */
void points_add(const struct running_timeline *timeline, const struct level tree[SPACES],
                const struct clock *clock, uint64_t now, struct profile *profile);

/* Once the profile has its usage and its changes. */
void points_complete(struct profile *profile);
