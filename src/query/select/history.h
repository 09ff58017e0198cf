/* Each row's value at a point of the timeline, from a column's changes. */
#pragma once

#include "profile/profile.h"

/* In place of a point: the start of the run, where every value is 0. Adding 1 gives point 0. */
#define POINT_START PROFILE_NONE

static inline uint64_t point_time(const struct profile *profile, uint32_t point)
{
    return point == POINT_START ? 0 : profile->points.items[point].time_ns;
}

static inline uint64_t point_cpu_time(const struct profile *profile, uint32_t point)
{
    return point == POINT_START ? 0 : profile->points.items[point].cpu_ns;
}

/* The bytes allocated plus those freed so far: a clock that repeats from run to run. */
uint64_t point_traffic(const struct profile *profile, uint32_t point);

/* The POINT_HAS_ flag of the points at which a column's history is known. */
uint32_t history_flag(const struct profile *profile, const struct profile_column *column);

/* The column whose history stands for this one's: "live" for "peak", "mapped" for "process:mapped",
 * and otherwise itself. NULL if there is none. */
const struct profile_column *history_source(const struct profile *profile,
                                            const struct profile_column *column);

/* By row, the value at a point that has the column's history_flag. The column must have a history.
 * The caller frees the result. */
int64_t *history_at(const struct profile *profile, const struct profile_column *column,
                    uint32_t point);

/* A walk through the points that keeps a sum of changes for each group of rows. */
struct history_walk {
    int64_t *sums;         /* by group */
    VEC(uint32_t) changed; /* the groups that the last step touched, some of them repeatedly */

    const struct profile *profile;
    const int64_t *changes;
    const uint32_t *group_of_row;
    size_t *order, count, done; /* the changes that matter, by point */
};

/* Rows of group PROFILE_NONE are left out. `group_of_row` must outlast the walk. */
struct history_walk history_walk_begin(const struct profile *profile,
                                       const struct profile_column *column,
                                       const uint32_t *group_of_row, size_t group_count);

/* Goes forward until the sums are those at `point`. */
void history_walk_to(struct history_walk *walk, uint32_t point);
void history_walk_free(struct history_walk *walk);
