#include "query/select/query.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/code/plumbing.h"
#include "query/code/standard_library.h"
#include "query/select/moment.h"
#include "query/select/own_peak.h"
#include "query/select/selection.h"
#include "query/select/span.h"

#include <string.h>
#include <sys/param.h>

/* In lanes, which the compiler turns into vector instructions. */
static int64_t sum_values(const int64_t *values, size_t count)
{
    enum { LANES = 4 };
    int64_t lanes[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += values[i + lane];
    for (; i < count; i++)
        sum += values[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

int64_t *query_sum_by_process(const struct query *query, const char *stored_name)
{
    const struct profile *profile = query->profile;
    const struct profile_column *column = query_column(query, stored_name);
    struct span_values all = column ? span_values_of(query, column) : (struct span_values){0};
    int64_t *sums = xcalloc(profile->processes.count, sizeof *sums);
    for (size_t i = 0; all.values && i < query->row_runs.count; i++) {
        const struct row_run *run = &query->row_runs.items[i];
        sums[run->process] += sum_values(all.values + run->first, run->count);
    }
    span_values_free(&all);
    return sums;
}

int64_t *rows_sum_by_process(const struct profile *profile, const int64_t *values)
{
    int64_t *sums = xcalloc(profile->processes.count, sizeof *sums);
    for (size_t row = 0; values && row < profile->rows.count; row++)
        sums[row_process(profile, row)] += values[row];
    return sums;
}

/* The image whose own instant is that of the selected processes too, or PROFILE_NONE. The images of
 * one process follow each other in time, so its highest point is that of its highest image.
 * A list of images stands for its highest too, as a folded row of processes does. */
static uint32_t find_own_instant(const struct query *query, const int64_t *own_values)
{
    const struct profile *profile = query->profile;
    const struct profile_process *processes = profile->processes.items;
    int64_t *sums = rows_sum_by_process(profile, own_values);

    uint32_t highest = PROFILE_NONE;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        if (!query->process_selected[i])
            continue;
        if (highest != PROFILE_NONE && processes[i].pid != processes[highest].pid &&
            !query_lists_images(query)) {
            highest = PROFILE_NONE;
            break;
        }
        if (highest == PROFILE_NONE || sums[i] > sums[highest])
            highest = i;
    }
    free(sums);
    return highest;
}

uint32_t query_own_instant(const struct query *query, const char *metric_name)
{
    const struct profile_column *per_process =
        query->options.process ? query_per_process_column(query, metric_name) : NULL;
    return per_process ? find_own_instant(query, per_process->values) : PROFILE_NONE;
}

/* Gives a metric the selected rows of `all`, or of its own instant's image. */
static void take_selected(struct metric *metric, const struct query *query,
                          const struct span_values *all)
{
    const struct profile *profile = query->profile;
    bool own = metric->own_instant != PROFILE_NONE;
    if (all->instants)
        metric->instant = all->instants[own ? metric->own_instant : 0];
    if (all->values && !all->copy && !query_is_filtered(query)) {
        metric->values = all->values;
        metric->total = metric->whole;
        return;
    }
    metric->values = metric->copy = xcalloc(profile->rows.count, sizeof *metric->copy);
    for (size_t row = 0; all->values && row < profile->rows.count; row++)
        if (query->row_selected[row] && (!own || row_process(profile, row) == metric->own_instant))
            metric->total += metric->copy[row] = all->values[row];
}

/* The note of an interval without its own peaks covers only the whole heap's. */
static bool may_miss_highest(const struct query *query, const struct metric *metric)
{
    bool is_of_one_process =
        metric->own_instant != PROFILE_NONE && query->profile->processes.count > 1;
    return is_later_interval(query->profile) && !query->profile->has_own_peaks &&
           metric->at_instant &&
           (query->options.pool || metric_named(metric->name)->family == FAMILY_MAPPINGS ||
            is_of_one_process);
}

/* What is ignored is as if it had never been, so the peak is that of the rest. Other filters ask
 * for a part of the whole's peak. */
static void bound_own_peak(struct metric *metric, const struct query *query)
{
    const struct query_options *options = &query->options;
    if (!options->ignore && !options->focus && !options->thread &&
        (!options->process || metric->own_instant != PROFILE_NONE))
        return;
    struct own_peak peak = own_peak_find(query, metric);
    metric->least_peak = peak.least;
    metric->most_peak = peak.most;
    if (options->ignore && peak.values) {
        free(metric->copy);
        metric->values = metric->copy = peak.values;
        metric->total = sum_values(peak.values, query->profile->rows.count);
        metric->instant.time_ns = peak.time_ns;
        metric->is_own_peak = true;
    } else {
        free(peak.values);
    }
    if (options->ignore && peak.most)
        metric->instant.highest_stored = peak.most > metric->total;
}

int64_t query_margin(const struct query *query, enum metric_id id)
{
    uint64_t margin = id == METRIC_ID_PEAK        ? query->profile->race_margin_bytes
                      : id == METRIC_ID_SPACETIME ? query->profile->spacetime_margin
                                                  : 0;
    return query->options.pool ? 0 : (int64_t)MIN(margin, INT64_MAX / 4);
}

static struct metric metric_of_pages(const struct query *query, const char *name)
{
    const struct profile_column *column = moment_find_column(query, name);
    struct span_values all = {.values = column ? column->values : NULL};
    struct moment_summary moments = moment_summarize(query, name);
    struct metric metric = {
        .name = name,
        .id = metric_named(name)->id,
        .unit = PROFILE_UNIT_BYTES,
        .own_instant = PROFILE_NONE,
        .instant = {moments.count == 1 ? moments.largest->breakdown.time_ns : TIME_UNKNOWN, false},
        .unknown = !column && query_column(query, name),
        .whole = column ? sum_values(column->values, query->profile->rows.count) : 0,
    };
    take_selected(&metric, query, &all);
    return metric;
}

struct metric query_metric(const struct query *query, const char *name)
{
    if (metric_is_of_pages(name))
        return metric_of_pages(query, name);
    const struct metric_info *info = metric_named(name);
    bool live_at_peak = query->span.at_peak && info->id == METRIC_ID_LIVE;
    const char *stored_name = live_at_peak ? METRIC_PEAK : name;
    const struct profile_column *column = query_column(query, stored_name);
    const struct profile_column *per_process =
        column ? query_per_process_column(query, stored_name) : NULL;
    struct span_values all = column ? span_values_of(query, column) : (struct span_values){0};
    bool is_peak = column_metric(stored_name)->id == METRIC_ID_PEAK;
    struct metric metric = {
        .name = name,
        .id = info->id,
        .unit = column ? column->unit : PROFILE_UNIT_COUNT,
        .is_estimated =
            query->profile->sample_bytes && !query->options.pool && info->family == FAMILY_HEAP,
        .margin = query_margin(query, column_metric(stored_name)->id),
        .at_instant = is_peak || (per_process && query->span.kind != SPAN_INSTANT),
        .own_instant = PROFILE_NONE,
        .instant = {.time_ns = TIME_UNKNOWN},
        .bounds = span_bounds(query, name),
        .unknown = column && !all.values,
        .whole = all.values ? sum_values(all.values, query->profile->rows.count) : 0,
    };

    struct span_values own = {0};
    if (per_process && metric.at_instant && query->options.process)
        own = span_values_of(query, per_process);
    if (own.values)
        metric.own_instant = find_own_instant(query, own.values);
    take_selected(&metric, query, metric.own_instant == PROFILE_NONE ? &all : &own);
    metric.instant.highest_stored |= may_miss_highest(query, &metric);
    bound_own_peak(&metric, query);
    span_values_free(&own);
    span_values_free(&all);
    return metric;
}

bool query_knows(const struct query *query, const char *metric_name)
{
    if (metric_is_of_pages(metric_name))
        return moment_find_column(query, metric_name);
    const struct profile_column *column = query_column(query, metric_name);
    return column && (query->span.kind == SPAN_RUN || history_source(query->profile, column));
}

bool recorded_heap(const struct profile *profile)
{
    VEC_EACH (column, profile->columns)
        if (metric_named(profile_text(profile, column->name))->family == FAMILY_HEAP)
            return true;
    return !profile->columns.count;
}

bool query_is_of_memory(const struct query *query, const char *metric_name)
{
    const struct profile_column *column = query_column(query, metric_name);
    return !metric_is_of_threads(metric_name) &&
           (recorded_heap(query->profile) || (column && column->unit == PROFILE_UNIT_BYTES));
}

struct metric query_metric_of_run(const struct query *query, const char *name)
{
    struct query whole = *query;
    whole.span = (struct span){0};
    return query_metric(&whole, name);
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

/* Without --metric, the first that the profile has of: live (with --at), peak, live, cpu, any. */
static const char *choose_metric(const struct query *query)
{
    const struct profile *profile = query->profile;
    if (query->options.metric)
        return query->options.metric;
    /* Of a process that was joined, people ask what it has gained. */
    bool was_joined = profile->ending == PROFILE_ENDING_RUNNING && profile_is_attached(profile);
    if ((query->options.at || was_joined) && query_column(query, METRIC_LIVE))
        return METRIC_LIVE;
    if (query_column(query, METRIC_PEAK) || !profile->columns.count)
        return METRIC_PEAK;
    if (query_column(query, METRIC_LIVE))
        return METRIC_LIVE;
    return recorded_cpu(profile) ? METRIC_CPU
                                 : profile_text(profile, profile->columns.items[0].name);
}

/* Every profile that has a peak knows what was live then, even without a timeline. */
static void ask_for_peak_directly(struct query *query)
{
    struct query_options *options = &query->options;
    if (!options->at || strcmp(options->at, "peak") != 0 || query->profile->points.count ||
        !query_column(query, METRIC_PEAK))
        return;
    enum metric_id id = metric_named(choose_metric(query))->id;
    if (id == METRIC_ID_LIVE || id == METRIC_ID_PEAK) {
        options->at = NULL;
        options->metric = METRIC_PEAK;
    }
}

/* A function's first instruction may belong to another that is inlined into it. */
static struct call *find_entered_functions(const struct profile *profile)
{
    struct call *sites = xcalloc(profile->rows.count, sizeof *sites);
    for (size_t row = 0; row < profile->rows.count; row++)
        sites[row] = outermost_call(profile, profile->rows.items[row].stack);
    return sites;
}

/* Wrappers are folded for memory. For a foreign metric, such as instructions, a cost in malloc is
 * malloc's own, so only what --alloc-fn names is folded. */
static bool choose_sites(struct query *query, const char *metric, struct error *error)
{
    if (metric_named(metric)->family == FAMILY_CALLS) {
        query->sites = find_entered_functions(query->profile);
        return true;
    }
    if (!query_is_of_memory(query, metric) && !metric_named(metric)->folds_libraries) {
        if (metric_is_of_threads(metric) || !query->options.alloc_fn_count)
            return true;
        query->options.keep_wrappers = true;
    }
    return fold_wrappers(query, error);
}

static bool check_known(const struct query *query, struct error *error)
{
    const struct metric *metric = &query->metric;
    if (metric->id == METRIC_ID_RSS && query->span.kind != SPAN_RUN &&
        query->profile->processes.count > 1 && (metric->unknown || query->options.process))
        return FAIL(error, "over time, 'rss' is known only for all processes together");
    if (!metric->unknown)
        return true;
    if (metric_is_of_pages(metric->name))
        return moment_fail(query, metric->name, error);
    if (column_metric(metric->name)->id == METRIC_ID_LEAKED)
        return FAIL(error,
                    "'leaked' is known for the whole run only, since blocks do not keep their "
                    "times; '--metric live --at' shows what was held at an instant");
    return FAIL(error, "'%s' is known for the whole run only; leave out --at, --from and --to",
                metric->name);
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
    *query = (struct query){.profile = profile,
                            .options = *options,
                            .plumbing = find_plumbing(profile),
                            .standard = find_standard_functions(profile)};
    ask_for_peak_directly(query);
    const char *metric = choose_metric(query);
    bool ok = metric_check(profile, options->pool, options->metric, error) &&
              select_rows(query, error) && select_span(query, error) &&
              choose_sites(query, metric, error) && select_my_code(query, error);
    if (ok) {
        query->row_truncated = find_truncated_rows(profile);
        query->metric = query_metric(query, metric);
        ok = check_known(query, error);
    }
    if (!ok)
        query_free(query);
    return ok;
}

void query_free(struct query *query)
{
    free(query->process_selected);
    free(query->thread_selected);
    free(query->row_selected);
    VEC_FREE(query->row_runs);
    free(query->row_truncated);
    free(query->sites);
    free(query->holding_selected);
    free(query->holding_sites);
    free(query->plumbing);
    free(query->standard);
    free(query->mine.frames);
    free(query->mine.calls);
    metric_free(&query->metric);
}

bool query_is_filtered(const struct query *query)
{
    const struct query_options *options = &query->options;
    return options->process || options->thread || options->focus || options->ignore;
}

bool query_lists_images(const struct query *query)
{
    return query->options.process && text_starts_with(query->options.process, IMAGES_PREFIX);
}
