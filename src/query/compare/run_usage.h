/* What runs of a command took, by the clock and by the kernel's counts. */
#pragma once

#include "query/compare/statistics.h"
#include "query/diff/diff.h"

/* Of all its processes together, but for max RSS, which is the largest one's. */
struct run_usage {
    double elapsed_us, user_us, kernel_us;
    double faults, major_faults; /* the first includes the second */
    double voluntary_switches, involuntary_switches;
    double max_rss_bytes;
};

typedef VEC(struct run_usage) run_usage_list;

/* Adds a multiple of the times and counts. Max RSS is left as it is. */
void run_usage_add(struct run_usage *sum, const struct run_usage *usage, double factor);

/* The mean of the runs whose elapsed times make the typical one, so that its parts add up. */
struct run_usage run_usage_typical(const run_usage_list *runs);

double run_usage_spread_us(const run_usage_list *runs);

/* Here and below, the two lists have the same length, of at least 2. */
struct speedup run_usage_speedup(const run_usage_list *old, const run_usage_list *new);

/* The change in a weighted sum of the typical times and faults. It is noise unless its 99% interval
 * leaves out 0. */
struct change run_usage_change(const run_usage_list *old, const run_usage_list *new,
                               struct run_usage weights);
