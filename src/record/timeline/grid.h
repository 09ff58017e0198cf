/* The instants that a timeline keeps depend only on how long the run has lasted, and a longer run
 * keeps some of a shorter one's. So each thread can thin its own data without asking another.
 * Times are nanoseconds since the recording began. */
#pragma once

#include <stdint.h>

enum {
    GRID_LEAST_STEP_NS = 1000000,
    GRID_MAX_POINTS = 800,     /* and on a long run at least half as many */
    GRID_STEPS_PER_DETAIL = 4, /* every fourth point has the figures of each stack */
};

/* Points are at the multiples of this. */
static inline uint64_t grid_step_ns(uint64_t duration_ns)
{
    uint64_t spans = duration_ns / ((uint64_t)GRID_LEAST_STEP_NS * GRID_MAX_POINTS);
    return (uint64_t)GRID_LEAST_STEP_NS << (spans ? 64 - __builtin_clzll(spans) : 0);
}

static inline uint64_t grid_detail_step_ns(uint64_t duration_ns)
{
    return grid_step_ns(duration_ns) * GRID_STEPS_PER_DETAIL;
}

/* The first multiple of `step_ns` after a time. */
static inline uint64_t grid_next_ns(uint64_t time_ns, uint64_t step_ns)
{
    return (time_ns / step_ns + 1) * step_ns;
}
