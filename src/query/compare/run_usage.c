#include "query/compare/run_usage.h"

#include "base/memory.h"

#include <math.h>

static const struct run_usage elapsed_only = {.elapsed_us = 1};

void run_usage_add(struct run_usage *sum, const struct run_usage *usage, double factor)
{
    sum->elapsed_us += factor * usage->elapsed_us;
    sum->user_us += factor * usage->user_us;
    sum->kernel_us += factor * usage->kernel_us;
    sum->faults += factor * usage->faults;
    sum->major_faults += factor * usage->major_faults;
    sum->voluntary_switches += factor * usage->voluntary_switches;
    sum->involuntary_switches += factor * usage->involuntary_switches;
}

static double weigh(struct run_usage usage, struct run_usage weights)
{
    return usage.elapsed_us * weights.elapsed_us + usage.user_us * weights.user_us +
           usage.kernel_us * weights.kernel_us + usage.faults * weights.faults;
}

static double *weigh_all(const run_usage_list *runs, struct run_usage weights)
{
    double *values = xcalloc(runs->count, sizeof *values);
    for (size_t i = 0; i < runs->count; i++)
        values[i] = weigh(runs->items[i], weights);
    return values;
}

struct run_usage run_usage_typical(const run_usage_list *runs)
{
    double *times = weigh_all(runs, elapsed_only);
    size_t kept, *middle = statistics_middle(times, runs->count, &kept);
    struct run_usage mean = {0};
    for (size_t i = 0; i < kept; i++) {
        run_usage_add(&mean, &runs->items[middle[i]], 1 / (double)kept);
        mean.max_rss_bytes += runs->items[middle[i]].max_rss_bytes / (double)kept;
    }
    free(middle);
    free(times);
    return mean;
}

double run_usage_spread_us(const run_usage_list *runs)
{
    double *times = weigh_all(runs, elapsed_only), spread = statistics_spread(times, runs->count);
    free(times);
    return spread;
}

struct speedup run_usage_speedup(const run_usage_list *old, const run_usage_list *new)
{
    double *before = weigh_all(old, elapsed_only), *after = weigh_all(new, elapsed_only);
    struct speedup speedup = statistics_speedup(before, after, old->count);
    free(after);
    free(before);
    return speedup;
}

struct change run_usage_change(const run_usage_list *old, const run_usage_list *new,
                               struct run_usage weights)
{
    double *before = weigh_all(old, weights), *after = weigh_all(new, weights);
    struct bracket shift = statistics_shift(before, after, old->count, CONFIDENCE_99);
    free(after);
    free(before);
    struct change change = {.old = llround(weigh(run_usage_typical(old), weights)),
                            .new = llround(weigh(run_usage_typical(new), weights))};
    double amount = (double)change_amount(change);
    change.noise = llround(ceil(fmax(1, amount < 0 ? shift.high - amount : amount - shift.low)));
    return change;
}
