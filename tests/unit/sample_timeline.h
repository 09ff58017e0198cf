/* Adds a timeline to profiles for tests. */
#pragma once

#include "sample_profile.h"

#include <sys/param.h>

enum { SAMPLE_POINTS = 40, SAMPLE_ROWS = 100, SAMPLE_STEP_NS = 10000000 };

/* What each row of sample_random's profile held and had allocated at each point. */
struct sample_truth {
    int64_t live[SAMPLE_POINTS][SAMPLE_ROWS], bytes[SAMPLE_POINTS][SAMPLE_ROWS];
};

static inline bool sample_has_heap(uint32_t point)
{
    return point % 2;
}

static inline void sample_points(struct profile *profile, struct sample_truth *truth,
                                 uint64_t *seed)
{
    int64_t live[SAMPLE_ROWS] = {0}, bytes[SAMPLE_ROWS] = {0};
    struct profile_point point = {0};
    for (uint32_t i = 0; i < SAMPLE_POINTS; i++) {
        for (int change = 0; change < 10; change++) {
            size_t row = random_below(seed, SAMPLE_ROWS);
            int64_t size = random_below(seed, 3) ? (int64_t)random_below(seed, 1000) : -live[row];
            live[row] += size;
            bytes[row] += MAX(size, 0);
            point.live_bytes += (uint64_t)size;
            point.allocated_bytes += (uint64_t)MAX(size, 0);
        }
        memcpy(truth->live[i], live, sizeof live);
        memcpy(truth->bytes[i], bytes, sizeof bytes);
        point.time_ns += SAMPLE_STEP_NS;
        point.flags = sample_has_heap(i) ? POINT_LAST : POINT_ON_CLOCK;
        point.heap_bytes = point.live_bytes;
        VEC_PUSH(profile->points, point);
        VEC_PUSH(profile->sightings,
                 (struct profile_sighting){i, (uint32_t)random_below(seed, 2),
                                           (uint32_t)random_below(seed, profile->stacks.count),
                                           (enum profile_activity)random_below(seed, 3)});
    }
    profile->duration_ns = point.time_ns;
    VEC_EACH (process, profile->processes)
        process->end_ns = point.time_ns;
}

static inline void sample_history(struct profile *profile, const char *name,
                                  enum profile_history history,
                                  int64_t values[SAMPLE_POINTS][SAMPLE_ROWS])
{
    memcpy(profile_add_column(profile, name, PROFILE_UNIT_BYTES), values[SAMPLE_POINTS - 1],
           sizeof values[0]);
    int64_t *change = profile_add_history(profile, name, history);
    VEC_EACH (entry, profile->changes)
        *change++ = values[entry->point][entry->row] -
                    (entry->point > 1 ? values[entry->point - 2][entry->row] : 0);
}

/* sample_random's profile, with a timeline on which every second point has the heap. Its peak, far
 * above every stored instant, comes just before `peak_point`. */
static inline void sample_timeline(struct profile *profile, struct sample_truth *truth,
                                   uint64_t seed, uint32_t peak_point)
{
    sample_random(profile, seed);
    sample_points(profile, truth, &seed);
    for (uint32_t row = 0; row < SAMPLE_ROWS; row++)
        for (uint32_t point = 0; point < SAMPLE_POINTS; point++)
            if (sample_has_heap(point))
                VEC_PUSH(profile->changes, (struct profile_change){row, point});
    sample_history(profile, METRIC_LIVE, HISTORY_LEVEL, truth->live);
    sample_history(profile, METRIC_BYTES, HISTORY_TOTAL, truth->bytes);

    struct profile_point *peak = &profile->points.items[peak_point];
    peak->flags |= POINT_PEAK;
    peak->heap_bytes = 0;
    for (size_t row = 0; row < SAMPLE_ROWS; row++)
        peak->heap_bytes += (uint64_t)profile_find_column(profile, METRIC_PEAK)->values[row];
    profile->peak_ns = peak->time_ns - 1;
    profile->peak_stack = 1;
    VEC_PUSH(profile->marks, (struct profile_mark){sample_text(profile, "middle"), 19});
    VEC_PUSH(profile->readings, (struct profile_reading){sample_text(profile, "debt"), 5, -7});
}
