/* Where a thread has been. It keeps one stop at most for each step of the timeline's grid, so its
 * size does not follow the length of the run. Times are nanoseconds since the recording began. */
#pragma once

#include "profile/profile.h"

struct track_stop {
    uint64_t time_ns;
    uint64_t busy_ns; /* on a CPU since the stop before */
    uint32_t stack;   /* 0: unknown */
    enum profile_activity activity;
};

/* A zeroed one is empty. */
struct track {
    VEC(struct track_stop) stops;
    uint64_t step_ns;
};

void track_add(struct track *track, struct track_stop stop);

/* Samples come a moment late: gives a stack to the latest stops, if they are running without one.
 */
void track_fill_in(struct track *track, uint32_t stack);
