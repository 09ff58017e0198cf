/* The totals of a selection's CPU samples, and how far they can be trusted. */
#pragma once

#include "query/select/query.h"

/* Below this, chance moves a share by more than five points, one time in twenty. */
enum { CPU_FEW_SAMPLES = 400 };

struct cpu_totals {
    int64_t microseconds, overhead_microseconds;
    int64_t samples, complete_samples; /* a complete one's stack reaches the root */
    int64_t faults;
    bool has_faults;
    double hz; /* as achieved; 0 without samples */
};

struct cpu_totals cpu_totals_of(const struct query *query);

/* Whether the query's metric is a time or count of samples that rests on few of them. */
bool cpu_is_rough(const struct query *query);

/* The CPU time between samples: as asked for, or else their mean, or else a millisecond. */
uint64_t cpu_period_ns(const struct query *query);
