/* How far the figures of a sampled heap may be from the truth. */
#pragma once

#include "query/select/query.h"

/* It holds the exact figure 19 times in 20. */
struct interval {
    int64_t low, high;
};

/* The further of its ends, as a share of the value. */
static inline double interval_reach(struct interval interval, int64_t value)
{
    return share_of(interval.high - value, value);
}

/* The column of which the metric is a part, and that one's variance. False if it has no spread. */
bool estimate_find_columns(const struct profile *profile, const struct metric *metric,
                           const struct profile_column **whole,
                           const struct profile_column **variance);

/* By row, the variance of an estimated metric's value: for bytes, divided by profile.sample_bytes.
 * NULL for any other metric, and for spacetime, whose spread is not known. The caller frees it. */
int64_t *estimate_variances(const struct profile *profile, const struct metric *metric);

/* `variance` is the sum of those of the value's rows. */
struct interval estimate_interval(const struct profile *profile, const struct metric *metric,
                                  int64_t value, int64_t variance);

/* Of the metric's total. False where estimate_variances gives NULL. */
bool estimate_total(const struct profile *profile, const struct metric *metric,
                    struct interval *interval);

/* At most how much variance each unit of an estimated metric brings. */
double estimate_dispersion(const struct profile *profile, const struct metric *metric);
