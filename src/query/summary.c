#include "query/summary.h"

#include "base/memory.h"
#include "query/listing.h"

static int64_t total_of(const struct query *query, const char *name)
{
    struct metric metric = query_metric(query, name);
    metric_free(&metric);
    return metric.total;
}

static void add_totals(struct summary *summary)
{
    const struct query *query = summary->query;
    struct metric peak = query_metric(query, METRIC_PEAK);
    summary->peak_bytes = peak.total;
    summary->peak_ns = peak.own_instant == PROFILE_NONE
                           ? query->profile->peak_ns
                           : query->profile->processes.items[peak.own_instant].peak_ns;
    metric_free(&peak);
    summary->allocations = total_of(query, METRIC_ALLOCS);
    summary->allocated_bytes = total_of(query, METRIC_BYTES);
    summary->temporary_allocations = total_of(query, METRIC_TEMPORARY);
    summary->leaked_bytes = total_of(query, METRIC_LEAKED);
    summary->live_bytes = total_of(query, METRIC_LIVE);
    summary->mapped_peak_bytes = total_of(query, METRIC_MAPPED);
}

static void add_processes(struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    VEC_EACH (process, profile->processes)
        if (process->ending != PROFILE_ENDING_EXEC)
            summary->process_count += process->count;
    summary->processes = processes_list(summary->query);
    struct listing allocators = {0};
    VEC_EACH (row, summary->processes.rows)
        listing_add(&allocators, profile_text(profile, row->process->allocator));
    summary->allocators = allocators.length ? xstrdup(listing_finish(&allocators)) : NULL;
}

static void add_table(struct summary *summary, const char *name, size_t rows, double threshold)
{
    struct metric metric = query_metric(summary->query, name);
    struct table_options options = {
        .by = BY_LINE, .max_rows = rows, .threshold = threshold, .callers = true};
    summary->tables[summary->table_count++] = table_build(summary->query, &metric, options);
    metric_free(&metric);
}

struct summary summary_build(const struct query *query, struct summary_options options)
{
    struct summary summary = {.query = query, .notes = notes_collect(query)};
    add_totals(&summary);
    add_processes(&summary);
    add_table(&summary, query->metric.name, options.places, options.threshold);
    if (!query->options.metric) {
        bool running = query->profile->ending == PROFILE_ENDING_RUNNING;
        add_table(&summary, running ? METRIC_LIVE : METRIC_LEAKED, options.minor_places,
                  options.threshold);
        add_table(&summary, METRIC_ALLOCS, options.minor_places, options.threshold);
    }
    if (options.histograms)
        summary.histograms = histograms_of_selection(query);
    return summary;
}

void summary_free(struct summary *summary)
{
    free(summary->allocators);
    VEC_FREE(summary->processes.rows);
    for (size_t i = 0; i < summary->table_count; i++)
        table_free(&summary->tables[i]);
    histograms_free(&summary->histograms);
    notes_free(&summary->notes);
}
