#include "query/summary.h"

#include "base/memory.h"
#include "query/listing.h"

static void add_totals(struct summary *summary)
{
    const struct query *query = summary->query;
    struct metric peak = query_metric(query, METRIC_PEAK);
    summary->peak_bytes = peak.total;
    summary->peak_ns = peak.own_instant == PROFILE_NONE
                           ? query->profile->peak_ns
                           : query->profile->processes.items[peak.own_instant].peak_ns;
    metric_free(&peak);
    summary->allocations = query_total(query, METRIC_ALLOCS);
    summary->allocated_bytes = query_total(query, METRIC_BYTES);
    summary->temporary_allocations = query_total(query, METRIC_TEMPORARY);
    summary->leaked_bytes = query_total(query, METRIC_LEAKED);
    summary->live_bytes = query_total(query, METRIC_LIVE);
    summary->mapped_peak_bytes = query_total(query, METRIC_MAPPED);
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

static void add_heap_tables(struct summary *summary, struct summary_options options)
{
    const struct query *query = summary->query;
    add_table(summary, query->metric.name, options.places, options.threshold);
    if (query->options.metric)
        return;
    bool running = query->profile->ending == PROFILE_ENDING_RUNNING;
    add_table(summary, running ? METRIC_LIVE : METRIC_LEAKED, options.minor_places,
              options.threshold);
    add_table(summary, METRIC_ALLOCS, options.minor_places, options.threshold);
}

static struct table build_cpu_table(const struct query *query, struct summary_options options)
{
    return table_build(query, &query->metric,
                       (struct table_options){.by = BY_FUNCTION,
                                              .max_rows = options.places,
                                              .threshold = options.threshold,
                                              .callers = true});
}

static void add_cpu_beside_heap(struct summary *summary, struct summary_options options)
{
    struct query query = *summary->query;
    query.sites = NULL;
    query.metric = query_metric(&query, METRIC_CPU);
    summary->cpu_table = build_cpu_table(&query, options);
    if (summary->cpu.samples >= CPU_FEW_SAMPLES)
        notes_add_for_metric(&summary->notes, &query);
    metric_free(&query.metric);
}

struct summary summary_build(const struct query *query, struct summary_options options)
{
    struct summary summary = {.query = query, .notes = notes_collect(query)};
    add_totals(&summary);
    add_processes(&summary);
    if (recorded_cpu(query->profile))
        summary.cpu = cpu_totals_of(query);
    if (metric_is_sampled(query->metric.name)) {
        summary.cpu_table = build_cpu_table(query, options);
    } else {
        add_heap_tables(&summary, options);
        if (!query->options.metric && recorded_cpu(query->profile))
            add_cpu_beside_heap(&summary, options);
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
    table_free(&summary->cpu_table);
    histograms_free(&summary->histograms);
    notes_free(&summary->notes);
}
