#include "query/totals/cpu.h"

#include <string.h>

static bool is_only_kernel(const struct profile *profile, uint32_t stack)
{
    struct call call = innermost_call(profile, stack);
    return stack && !caller_of(profile, call).stack &&
           strcmp(call_name(profile, call), PROFILE_KERNEL) == 0;
}

struct cpu_totals cpu_totals_of(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct metric time = query_metric(query, METRIC_CPU);
    struct metric samples = query_metric(query, METRIC_SAMPLES);
    struct cpu_totals totals = {
        .microseconds = time.total,
        .overhead_microseconds = query_total(query, METRIC_OVERHEAD),
        .samples = samples.total,
        .faults = query_total(query, METRIC_FAULTS),
        .has_faults = query_knows(query, METRIC_FAULTS),
    };

    /* Where the kernel may not be sampled its time comes from clocks, and is no missed sample. */
    int64_t open_to_sampling = time.total;
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack;
        if (samples.values[row] && !query->row_truncated[row])
            totals.complete_samples += samples.values[row];
        else if (!samples.values[row] && time.values[row] && is_only_kernel(profile, stack))
            open_to_sampling -= time.values[row];
    }
    totals.hz = 1e6 * share_of(samples.total, open_to_sampling);
    metric_free(&samples);
    metric_free(&time);
    return totals;
}

bool cpu_is_rough(const struct query *query)
{
    const struct metric *metric = &query->metric;
    if (!metric->total || metric_table[metric->id].family != FAMILY_CPU ||
        !query_knows(query, METRIC_SAMPLES))
        return false;
    /* The samples behind the overhead are not counted, but each stands for a period or more. */
    if (metric->id == METRIC_ID_OVERHEAD)
        return (double)metric->total * query->profile->cpu_hz / 1e6 < CPU_FEW_SAMPLES;
    return query_total(query, METRIC_SAMPLES) < CPU_FEW_SAMPLES;
}

uint64_t cpu_period_ns(const struct query *query)
{
    if (query->profile->cpu_hz)
        return 1000000000 / query->profile->cpu_hz;
    int64_t time = query_total(query, METRIC_CPU), samples = query_total(query, METRIC_SAMPLES);
    bool is_known = samples && time >= samples && time <= INT64_MAX / 1000;
    return is_known ? (uint64_t)(time * 1000 / samples) : 1000000;
}
