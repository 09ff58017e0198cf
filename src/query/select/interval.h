/* What makes a profile an interval of a longer recording, and how each column behaves from one
 * interval to the next. The names here are not for showing. */
#pragma once

#include "profile/profile.h"

/* The blocks behind "live", which an interval's allocations and frees do not tell. */
#define INTERVAL_LIVE_BLOCKS INTERVAL_PREFIX "live_blocks"
/* On one row of each line that keeps growing: the bytes that the line gained, and in how long. */
#define INTERVAL_GROWTH INTERVAL_PREFIX "growth"
#define INTERVAL_GROWTH_TIME INTERVAL_PREFIX "growth_time"

/* Like its metric, but the interval's own columns are all taken at its end. */
enum metric_taken column_taken(const char *name);

static inline bool are_intervals_of_one_run(const struct profile *a, const struct profile *b)
{
    return a->interval_of && a->interval_of == b->interval_of;
}

/* The column "leaked" of the heap or pool whose "live" has that name. NULL for any other name. */
const struct profile_column *leaked_column_for(const struct profile *profile, const char *name);

/* 0 for NULL. */
int64_t column_total(const struct profile *profile, const struct profile_column *column);
