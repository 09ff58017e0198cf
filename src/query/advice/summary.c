#include "query/advice/summary.h"

#include "base/listing.h"
#include "base/memory.h"
#include "query/code/my_code.h"
#include "query/select/runtime_blocks.h"
#include "query/select/selection.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#define NOTABLE_OWN_SHARE 0.1
enum { SOLE_TABLE_PLACES = 5, BRIEF_WAITING_PLACES = 3 }; /* in a brief summary */

static void add_totals(struct summary *summary)
{
    const struct query *query = summary->query;
    struct metric peak = query_metric(query, METRIC_PEAK);
    summary->peak_bytes = peak.total;
    summary->peak = peak.instant;
    metric_free(&peak);
    summary->allocations = query_total(query, METRIC_ALLOCS);
    summary->allocated_bytes = query_total(query, METRIC_BYTES);
    summary->temporary_allocations = query_total(query, METRIC_TEMPORARY);
    struct metric leaked = query_metric(query, METRIC_LEAKED);
    int64_t *runtime = runtime_part_of(query, &leaked);
    summary->leaked_bytes = leaked.total;
    for (size_t row = 0; runtime && row < query->profile->rows.count; row++)
        summary->runtime_bytes += runtime[row];
    free(runtime);
    metric_free(&leaked);
    summary->scan = scan_totals_of(query);
    summary->live_bytes = query_total(query, METRIC_LIVE);
    struct query ranged = span_as_range(query);
    summary->mapped_peak_bytes = query_total(&ranged, METRIC_MAPPED);
}

static void add_times(struct summary *summary)
{
    const struct query *query = summary->query;
    const struct profile *profile = query->profile;
    summary->duration_ns = profile->duration_ns;
    summary->cpu_ns = profile->cpu_ns;
    if (query->span.kind == SPAN_RUN)
        return;
    struct stretch stretch = query->span.heap;
    summary->duration_ns = point_time(profile, stretch.to) - point_time(profile, stretch.from);
    summary->cpu_ns = point_cpu_time(profile, stretch.to) - point_cpu_time(profile, stretch.from);
}

static void add_pools(struct summary *summary)
{
    struct query query = *summary->query;
    pool_names names = pools_list(query.profile);
    query.span.at_peak = false; /* the heap's peak is not theirs */
    VEC_EACH (name, names) {
        query.options.pool = *name;
        VEC_PUSH(summary->pools,
                 (struct summary_pool){xstrdup(*name), query_total(&query, METRIC_PEAK),
                                       query_total(&query, METRIC_ALLOCS),
                                       query_total(&query, METRIC_BYTES),
                                       query_total(&query, METRIC_LIVE)});
    }
    pools_free(&names);
}

static void add_foreign_totals(struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        if (column_base_name(name) == name && metric_named(name)->family == FAMILY_FOREIGN &&
            query_knows(summary->query, name))
            VEC_PUSH(summary->foreign_totals,
                     (struct summary_total){name, column->unit, query_total(summary->query, name)});
    }
}

static void add_processes(struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    struct bounds bounds = span_bounds(summary->query, METRIC_LIVE);
    VEC_EACH (process, profile->processes)
        if (process_ran_within(process, &bounds) &&
            (process->ending != PROFILE_ENDING_EXEC ||
             (bounds.limited && process->end_ns > bounds.to_ns)))
            summary->process_count += process->count;
    summary->processes = processes_list(summary->query);
    struct listing allocators = {0};
    summary->is_heap_whole = summary->processes.rows.count;
    VEC_EACH (row, summary->processes.rows) {
        listing_add(&allocators, profile_text(profile, row->process->allocator));
        summary->is_heap_whole &= row->is_heap_whole;
    }
    summary->allocators = allocators.length ? xstrdup(listing_finish(&allocators)) : NULL;
}

static struct table build_table(const struct summary *summary, const char *name, size_t rows,
                                double threshold)
{
    struct metric metric = query_metric(summary->query, name);
    struct table_options options = {.by = BY_LINE,
                                    .max_rows = rows,
                                    .threshold = threshold,
                                    .callers = true,
                                    .names_last = summary->brief};
    struct table table = table_build(summary->query, &metric, options);
    metric_free(&metric);
    return table;
}

static void add_table(struct summary *summary, const char *name, size_t rows, double threshold)
{
    summary->tables[summary->table_count++] = build_table(summary, name, rows, threshold);
}

const char *summary_remainder(const struct query *query)
{
    bool ended =
        query->profile->ending != PROFILE_ENDING_RUNNING && query_knows(query, METRIC_LEAKED);
    return ended ? METRIC_LEAKED : METRIC_LIVE;
}

static void add_heap_tables(struct summary *summary, struct summary_options options)
{
    const struct query *query = summary->query;
    add_table(summary, query->metric.name, options.places, options.threshold);
    if (query->options.metric)
        return;
    if (summary->scan.lost) {
        size_t rows = options.brief ? options.minor_places : options.places;
        summary->lost = build_table(summary, METRIC_LOST, rows, options.threshold);
        summary->lost_by_head = build_table(summary, METRIC_LOST_BY_HEAD, rows, options.threshold);
    }
    if (strcmp(query->metric.name, summary_remainder(query)) != 0)
        add_table(summary, summary_remainder(query), options.minor_places, options.threshold);
    if (!options.brief && query->metric.id != METRIC_ID_ALLOCS)
        add_table(summary, METRIC_ALLOCS, options.minor_places, options.threshold);
}

static void add_holders(struct summary *summary, struct summary_options options)
{
    struct holder_tree tree;
    if (!holder_tree_build_beside(&tree, summary->query, 1,
                                  options.threshold ? options.threshold : HOLDER_THRESHOLD))
        return;
    summary->holders = memcpy(xmalloc(sizeof tree), &tree, sizeof tree);
    summary->largest_holders = holder_tree_outline(summary->holders, options.places + 1);
}

static struct table build_cpu_table(const struct query *query, struct summary_options options)
{
    return table_build(query, &query->metric,
                       (struct table_options){.by = BY_FUNCTION,
                                              .max_rows = options.places,
                                              .threshold = options.threshold,
                                              .callers = true,
                                              .names_last = options.brief});
}

static void add_cpu_beside_heap(struct summary *summary, struct summary_options options)
{
    struct query query = *summary->query;
    query.sites = NULL;
    query.metric = query_metric(&query, METRIC_CPU);
    if (options.brief)
        options.places = options.minor_places;
    summary->cpu_table = build_cpu_table(&query, options);
    /* A label such as [kernel] should not be all that is named. */
    if (options.brief && summary->cpu_table.other_count && summary->cpu_table.rows.count &&
        *summary->cpu_table.rows.items[0].place.name == '[') {
        table_free(&summary->cpu_table);
        options.places++;
        summary->cpu_table = build_cpu_table(&query, options);
    }
    if (summary->cpu.samples >= CPU_FEW_SAMPLES)
        notes_add_for_metric(&summary->notes, &query, summary->query);
    metric_free(&query.metric);
}

static void add_my_table(struct summary *summary)
{
    const struct table *first = summary->table_count ? &summary->tables[0] : &summary->cpu_table;
    const struct table_row *top = first->rows.items;
    struct query query = *summary->query;
    if (query.options.mine.only || query.profile->imported || !first->rows.count || top->runtime ||
        !may_hide_my_code(query.profile, top->place.name, top->place.file, top->place.module))
        return;
    query.options.mine.only = true;
    select_my_code(&query, &(struct error){0});
    struct table table = {0};
    if (query.mine.frames)
        table = table_build(
            &query, &query.metric,
            (struct table_options){
                .by = BY_LINE, .max_rows = 1, .threshold = NOTABLE_OWN_SHARE, .callers = true});
    free(query.mine.frames);
    free(query.mine.calls);
    bool is_news = table.rows.count && !table.rows.items[0].is_foreign;
    VEC_EACH (row, first->rows)
        is_news = is_news && strcmp(row->place.name, table.rows.items[0].place.name) != 0;
    table.other_count = 0;
    if (is_news)
        summary->my_table = table;
    else
        table_free(&table);
}

static void add_attachment(struct summary *summary)
{
    struct profile_attachment *sum = &summary->attachment;
    VEC_EACH (row, summary->processes.rows) {
        const struct profile_attachment *own = &row->process->attachment;
        sum->first_rss_bytes += own->first_rss_bytes;
        sum->last_rss_bytes += own->last_rss_bytes;
        sum->earlier_bytes += own->earlier_bytes;
        sum->earlier_frees += own->earlier_frees;
    }
}

static bool is_in_memory_library(const struct profile *profile, uint32_t stack)
{
    uint32_t module = stack_location(profile, stack)->module;
    const char *name = module == PROFILE_NONE
                           ? ""
                           : basename(profile_text(profile, profile->modules.items[module].path));
    return !fnmatch("libc.so*", name, 0) || !fnmatch("lib*malloc*.so*", name, 0) ||
           !fnmatch("libstdc++.so*", name, 0);
}

/* A page is mostly first touched inside malloc or memset, which says nothing of its purpose. */
static struct call *find_touching_calls(const struct profile *profile)
{
    struct call *calls = xcalloc(profile->rows.count, sizeof *calls);
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t leaf = profile->rows.items[row].stack, stack = leaf;
        while (stack && is_in_memory_library(profile, stack))
            stack = profile->stacks.items[stack].parent;
        calls[row] = innermost_call(profile, stack ? stack : leaf);
    }
    return calls;
}

/* Without the heap, RSS and page faults are all that tell of memory. */
static void add_memory_from_outside(struct summary *summary, struct summary_options options)
{
    struct query query = *summary->query;
    if (options.chart && query.profile->points.count)
        summary->report =
            timeline_report_build(summary->query, (struct timeline_report_options){0});
    if (!query_knows(&query, METRIC_FAULTS))
        return;
    query.metric = query_metric(&query, METRIC_FAULTS);
    query.sites = find_touching_calls(query.profile);
    summary->faults_table = table_build(&query, &query.metric,
                                        (struct table_options){.by = BY_LINE,
                                                               .max_rows = options.minor_places + 1,
                                                               .threshold = options.threshold,
                                                               .callers = true,
                                                               .names_last = options.brief});
    free(query.sites);
    metric_free(&query.metric);
}

static void add_waiting(struct summary *summary, struct summary_options options)
{
    const struct query *query = summary->query;
    if (query->options.pool || query->options.at ||
        (query->options.metric && !metric_is_of_threads(query->metric.name)))
        return;
    struct stretch stretch = query->span.samples;
    summary->waiting = waiting_build(query, query->span.kind == SPAN_RUN
                                                ? query->profile->duration_ns
                                                : point_time(query->profile, stretch.to) -
                                                      point_time(query->profile, stretch.from));
    summary->locks = locks_build(query);
    summary->waiting_places = options.brief ? BRIEF_WAITING_PLACES : options.places;
}

static void add_calls(struct summary *summary, struct summary_options options)
{
    struct query_options asked = summary->query->options;
    if (asked.metric || asked.pool || summary->query->metric.id == METRIC_ID_CALLS ||
        !query_knows(summary->query, METRIC_CALLS))
        return;
    asked.metric = METRIC_CALLS;
    struct query query;
    if (!query_init(&query, summary->query->profile, &asked, &(struct error){0}))
        return;
    summary->calls_table =
        table_build(&query, &query.metric,
                    (struct table_options){.by = BY_FUNCTION,
                                           .max_rows = MAX(options.places, SOLE_TABLE_PLACES),
                                           .names_last = true});
    query_free(&query);
}

struct summary summary_build(const struct query *query, struct summary_options options)
{
    struct summary summary = {.query = query,
                              .findings = findings_build(query),
                              .path = options.path,
                              .brief = options.brief,
                              .notes = notes_collect(query)};
    if (options.brief && (query->options.metric || !query_is_of_memory(query, query->metric.name)))
        options.places = SOLE_TABLE_PLACES;
    add_totals(&summary);
    add_times(&summary);
    add_processes(&summary);
    add_foreign_totals(&summary);
    add_waiting(&summary, options);
    add_calls(&summary, options);
    if (query->span.kind == SPAN_RUN)
        add_attachment(&summary);
    if (summary.attachment.first_rss_bytes && !recorded_heap(query->profile) &&
        !query->options.metric)
        add_memory_from_outside(&summary, options);
    if (!query->options.pool)
        add_pools(&summary);
    if (recorded_cpu(query->profile))
        summary.cpu = cpu_totals_of(query);
    if (!query_is_of_memory(query, query->metric.name)) {
        summary.cpu_table = build_cpu_table(query, options);
    } else {
        add_heap_tables(&summary, options);
        add_holders(&summary, options);
        if (options.chart && !query->options.metric && !query->options.at &&
            bands_find_column(query))
            summary.report = timeline_report_build(query, (struct timeline_report_options){0});
        if (!query->options.metric && !query->options.pool && recorded_cpu(query->profile))
            add_cpu_beside_heap(&summary, options);
    }
    if (options.chart)
        add_my_table(&summary);
    if ((query->span.kind != SPAN_RUN || is_later_interval(query->profile)) &&
        summary.table_count &&
        (summary.processes.rows.count > 1 || summary.mapped_peak_bytes || summary.pools.count))
        notes_add(&summary.notes, NOTE_SELECTION,
                  "In a part of the run, the peaks of processes, pools and mappings may be "
                  "their highest stored instants.");
    if (summary.processes.rows.count > 1 && summary.table_count && query->options.ignore)
        notes_add(&summary.notes, NOTE_SELECTION,
                  "With --ignore, a process's peak here is its highest stored instant.");
    if (summary.processes.rows.count > 1 && summary.peak_bytes &&
        !query_per_process_column(query, METRIC_PEAK))
        notes_add(&summary.notes, NOTE_SELECTION,
                  "A process's peak here is its part of the total's; its own may be more.");
    if (options.histograms && histograms_apply(query))
        summary.histograms = histograms_of_selection(query);
    return summary;
}

void summary_free(struct summary *summary)
{
    free(summary->allocators);
    VEC_FREE(summary->processes.rows);
    VEC_EACH (pool, summary->pools)
        free(pool->name);
    VEC_FREE(summary->pools);
    VEC_FREE(summary->foreign_totals);
    timeline_report_free(&summary->report);
    for (size_t i = 0; i < summary->table_count; i++)
        table_free(&summary->tables[i]);
    if (summary->holders)
        holder_tree_free(summary->holders);
    free(summary->holders);
    VEC_FREE(summary->largest_holders);
    table_free(&summary->faults_table);
    table_free(&summary->my_table);
    table_free(&summary->lost);
    table_free(&summary->lost_by_head);
    table_free(&summary->cpu_table);
    waiting_free(&summary->waiting);
    locks_free(&summary->locks);
    table_free(&summary->calls_table);
    histograms_free(&summary->histograms);
    notes_free(&summary->notes);
}
