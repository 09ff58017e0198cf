#include "query/query.h"

#include "base/memory.h"
#include "query/listing.h"
#include "query/pattern.h"
#include "query/selection.h"
#include "query/wrappers.h"

#include <string.h>

int64_t *query_sum_by_process(const struct query *query, const char *column_name)
{
    const struct profile *profile = query->profile;
    const struct profile_column *column = profile_find_column(profile, column_name);
    int64_t *sums = xcalloc(profile->processes.count, sizeof *sums);
    for (size_t row = 0; column && row < profile->rows.count; row++)
        if (column->values[row] && query->row_selected[row])
            sums[row_process(profile, row)] += column->values[row];
    return sums;
}

/* The image whose own instant is that of the selected processes too, or PROFILE_NONE. The images of
 * one process follow each other in time, so its highest point is that of its highest image. */
static uint32_t find_own_instant(const struct query *query, const struct profile_column *twin)
{
    const struct profile *profile = query->profile;
    const struct profile_process *processes = profile->processes.items;
    int64_t *sums = xcalloc(profile->processes.count, sizeof *sums);
    for (size_t row = 0; row < profile->rows.count; row++)
        sums[row_process(profile, row)] += twin->values[row];

    uint32_t highest = PROFILE_NONE;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        if (!query->process_selected[i])
            continue;
        if (highest != PROFILE_NONE && processes[i].pid != processes[highest].pid) {
            highest = PROFILE_NONE;
            break;
        }
        if (highest == PROFILE_NONE || sums[i] > sums[highest])
            highest = i;
    }
    free(sums);
    return highest;
}

static const struct profile_column *find_twin(const struct profile *profile, const char *name)
{
    char *twin_name = xasprintf(METRIC_PER_PROCESS("%s"), name);
    const struct profile_column *twin = profile_find_column(profile, twin_name);
    free(twin_name);
    return twin;
}

static int64_t sum_column(const struct profile *profile, const struct profile_column *column)
{
    int64_t sum = 0;
    for (size_t row = 0; column && row < profile->rows.count; row++)
        sum += column->values[row];
    return sum;
}

struct metric query_metric(const struct query *query, const char *name)
{
    const struct profile *profile = query->profile;
    const struct profile_column *column = profile_find_column(profile, name);
    const struct profile_column *twin = column ? find_twin(profile, name) : NULL;
    struct metric metric = {
        .name = name,
        .unit = column ? column->unit : PROFILE_UNIT_COUNT,
        .whole = sum_column(profile, column),
        .at_instant = twin,
        .own_instant =
            twin && query->options.process ? find_own_instant(query, twin) : PROFILE_NONE,
    };
    if (column && !query_is_filtered(query)) {
        metric.values = column->values;
        metric.total = metric.whole;
        return metric;
    }

    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t row = 0; column && row < profile->rows.count; row++) {
        if (!query->row_selected[row])
            continue;
        if (!twin || metric.own_instant == PROFILE_NONE)
            values[row] = column->values[row];
        else if (row_process(profile, row) == metric.own_instant)
            values[row] = twin->values[row];
        metric.total += values[row];
    }
    metric.values = metric.copy = values;
    return metric;
}

void metric_free(struct metric *metric)
{
    free(metric->copy);
}

int64_t query_total(const struct query *query, const char *metric_name)
{
    struct metric metric = query_metric(query, metric_name);
    metric_free(&metric);
    return metric.total;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    while (count--)
        if (strcmp(name, names[count]) == 0)
            return true;
    return false;
}

bool metric_is_sampled(const char *name)
{
    static const char *const names[] = {METRIC_CPU, METRIC_SAMPLES, METRIC_OVERHEAD, METRIC_FAULTS};
    return is_among(name, names, COUNT_OF(names));
}

static bool is_memory_metric(const char *name)
{
    static const char *const names[] = {METRIC_PEAK,      METRIC_LIVE,   METRIC_LEAKED,
                                        METRIC_ALLOCS,    METRIC_BYTES,  METRIC_TEMPORARY,
                                        METRIC_SPACETIME, METRIC_MAPPED, METRIC_MAPPED_FILES};
    return is_among(name, names, COUNT_OF(names));
}

/* Why the recording left a metric out, or "". */
static const char *explain_absence(const struct profile *profile, const char *name)
{
    if (is_memory_metric(name) && !recorded_heap(profile))
        return ": --heap off, -p and --system leave it out";
    if (metric_is_sampled(name) && !recorded_cpu(profile))
        return ": --cpu off left it out";
    if (strcmp(name, METRIC_FAULTS) == 0 && profile->cpu_source == PROFILE_CPU_TIMER)
        return ": it needs --cpu perf, and timers were used";
    return "";
}

static bool is_twin(const char *name)
{
    return strncmp(name, METRIC_PER_PROCESS(""), strlen(METRIC_PER_PROCESS(""))) == 0;
}

/* Without a wish, the peak, or else CPU time, or else the first metric. */
static bool choose_metric(const struct profile *profile, const char **name, struct error *error)
{
    if (!*name) {
        bool has_peak = profile_find_column(profile, METRIC_PEAK) || !profile->columns.count;
        *name = has_peak                ? METRIC_PEAK
                : recorded_cpu(profile) ? METRIC_CPU
                                        : profile_text(profile, profile->columns.items[0].name);
        return true;
    }
    if (profile_find_column(profile, *name))
        return true;
    struct listing listing = {0};
    VEC_EACH (column, profile->columns)
        if (!is_twin(profile_text(profile, column->name)))
            listing_add(&listing, profile_text(profile, column->name));
    return FAIL(error, "no metric '%s'%s; this profile has %s", *name,
                explain_absence(profile, *name), listing_finish(&listing));
}

static bool *find_truncated_rows(const struct profile *profile)
{
    bool *labels = xcalloc(profile->functions.count, sizeof *labels), any = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *name = profile_text(profile, profile->functions.items[i].name);
        labels[i] = strcmp(name, PROFILE_TRUNCATED) == 0;
        any |= labels[i];
    }
    bool *rows = xcalloc(profile->rows.count, sizeof *rows);
    bool *stacks = any ? stacks_through_functions(profile, labels) : NULL;
    for (size_t row = 0; stacks && row < profile->rows.count; row++)
        rows[row] = stacks[profile->rows.items[row].stack];
    free(stacks);
    free(labels);
    return rows;
}

bool query_init(struct query *query, const struct profile *profile,
                const struct query_options *options, struct error *error)
{
    *query = (struct query){.profile = profile, .options = *options};
    const char *metric = options->metric;
    if (!choose_metric(profile, &metric, error) || !select_rows(query, error) ||
        (!metric_is_sampled(metric) && !fold_wrappers(query, error))) {
        query_free(query);
        return false;
    }
    query->row_truncated = find_truncated_rows(profile);
    query->metric = query_metric(query, metric);
    return true;
}

void query_free(struct query *query)
{
    free(query->process_selected);
    free(query->row_selected);
    free(query->row_truncated);
    free(query->sites);
    metric_free(&query->metric);
}

bool query_is_filtered(const struct query *query)
{
    const struct query_options *options = &query->options;
    return options->process || options->thread || options->focus || options->ignore;
}
