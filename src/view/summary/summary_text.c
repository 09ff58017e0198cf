#include "view/summary/summary_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/notes/notes.h"
#include "view/chart/chart_text.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"
#include "view/text/holder_text.h"
#include "view/text/lock_text.h"
#include "view/text/text.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_NAME_WIDTH = 20, MAX_POOLS = 4 };

static const char *label_remainder(const struct query *query)
{
    if (query->span.kind != SPAN_RUN && query->span.heap.to + 1 < query->profile->points.count)
        return query->span.kind == SPAN_INSTANT ? " live then" : " live at its end";
    if (query->profile->ending == PROFILE_ENDING_RUNNING)
        return " live now";
    return query_column(query, METRIC_LEAKED) ? " live at exit" : " live";
}

/* With its error, if it is an estimate. */
static void add_total(struct facts *facts, const struct query *query, const char *name,
                      const char *before, const char *after)
{
    struct metric metric = query_metric(query, name);
    struct interval interval;
    struct figure value = figure_value(metric.total, metric.unit);
    char *figure =
        metric.margin
            ? xasprintf("%s ±%s", value.text, figure_value(metric.margin, metric.unit).text)
        : !estimate_total(query->profile, &metric, &interval) ? xstrdup(value.text)
        : metric.total                                        ? xasprintf("%s %s", value.text,
                                                                          figure_error(interval_reach(interval, metric.total)).text)
                       : xasprintf("under %s", figure_value(interval.high, metric.unit).text);
    facts_add(facts, before, figure, after);
    free(figure);
    metric_free(&metric);
}

static bool leaks_only_the_runtimes(const struct summary *summary)
{
    return summary->leaked_bytes && summary->leaked_bytes == summary->runtime_bytes &&
           metric_named(summary_remainder(summary->query))->id == METRIC_ID_LEAKED;
}

static void print_heap_facts(struct facts *facts, const struct summary *summary)
{
    const struct query *query = summary->query;
    char when[64] = "";
    bool is_attached = summary->attachment.first_rss_bytes;
    const char *remainder = summary_remainder(query);
    if (is_attached && query_knows(query, remainder))
        add_total(facts, query, remainder, "since the attach: ", label_remainder(query));
    if (summary->peak_bytes && summary->peak.time_ns != TIME_UNKNOWN && query->profile->duration_ns)
        snprintf(when, sizeof when, " at %s", figure_duration(summary->peak.time_ns).text);
    if (query_knows(query, METRIC_PEAK))
        add_total(facts, query, METRIC_PEAK,
                  summary->peak.highest_stored ? "highest stored " : "peak ", when);
    if (span_highest_heap(query) > summary->peak_bytes)
        facts_add(facts, "peak ", figure_bytes(span_highest_heap(query)).text, "");
    if (query_knows(query, METRIC_ALLOCS))
        add_total(facts, query, METRIC_ALLOCS, "",
                  summary->allocations == 1 ? " allocation" : " allocations");
    if (!is_attached && query_knows(query, remainder))
        add_total(facts, query, remainder, "",
                  leaks_only_the_runtimes(summary) ? " live at exit, all of it the runtime's own"
                                                   : label_remainder(query));
    const struct scan_totals *scan = &summary->scan;
    if (scan->reachable && !scan->lost && !scan->unscanned && !leaks_only_the_runtimes(summary))
        facts_add(facts, "", "", "none of it lost");
}

/* A brief summary has room for these only on its last line. */
static void print_lesser_facts(struct facts *facts, const struct summary *summary)
{
    const struct query *query = summary->query;
    const struct process_row *first = summary->processes.rows.items;
    bool has_table = summary->processes.rows.count > 1, brief = summary->brief;
    if (summary->processes.rows.count == 1 && first->max_rss_bytes &&
        !(brief && summary->attachment.first_rss_bytes))
        facts_offer(facts, brief && summary->allocators, "max RSS ",
                    figure_bytes(first->max_rss_bytes).text, "");
    if (summary->mapped_peak_bytes && !(brief && has_table))
        facts_offer(facts, brief && summary->mapped_peak_bytes < summary->peak_bytes, "own mmaps ",
                    figure_bytes(summary->mapped_peak_bytes).text, "");
    if (summary->allocators && strcmp(summary->allocators, "unknown") != 0)
        facts_offer(facts, brief && strcmp(summary->allocators, "glibc") == 0, "allocator ", "",
                    summary->allocators);
    if (!brief && summary->allocators && query_knows(query, METRIC_BYTES))
        add_total(facts, query, METRIC_BYTES, "", " allocated in all");
}

static void print_heap_headline(const struct terminal *terminal, const struct summary *summary)
{
    bool is_pool = summary->query->options.pool;
    struct facts facts = facts_begin(terminal, is_pool ? "Pool" : "Heap");
    if (summary->allocators && !summary->is_heap_whole && !is_pool)
        facts_add(&facts, "", "seen only in part", "");
    if (summary->allocators)
        print_heap_facts(&facts, summary);
    else
        facts.used += terminal_field(terminal, STYLE_NOTE, 0, "not seen");
    if (is_pool)
        add_total(&facts, summary->query, METRIC_BYTES, "", " allocated in all");
    else
        print_lesser_facts(&facts, summary);
    terminal_end_line(terminal);
}

static void print_pools(const struct terminal *terminal, const struct summary *summary)
{
    if (summary->pools.count)
        terminal_end_line(terminal);
    for (size_t i = 0; i < MIN(summary->pools.count, MAX_POOLS); i++) {
        const struct summary_pool *pool = &summary->pools.items[i];
        struct facts facts = facts_begin(terminal, i ? "" : "Pools");
        char *name = shorten_text(pool->name, MAX_NAME_WIDTH),
             *before = xasprintf("%s: peak ", name);
        facts_add(&facts, before, figure_bytes(pool->peak_bytes).text, "");
        facts_add(&facts, "", figure_count(pool->allocations).text,
                  pool->allocations == 1 ? " allocation" : " allocations");
        facts_add(&facts, "", figure_bytes(pool->live_bytes).text, label_remainder(summary->query));
        terminal_end_line(terminal);
        free(before);
        free(name);
    }
    if (summary->pools.count > MAX_POOLS)
        terminal_paragraph(terminal, STYLE_FAINT, FACTS_INDENT, "%zu more are in --json",
                           summary->pools.count - MAX_POOLS);
}

static void print_foreign_totals(const struct terminal *terminal, const struct summary *summary)
{
    terminal_end_line(terminal);
    struct facts facts = facts_begin(terminal, "Totals");
    VEC_EACH (total, summary->foreign_totals) {
        char *name = shorten_text(total->name, MAX_NAME_WIDTH), *before = xasprintf("%s ", name);
        facts_add(&facts, before, figure_value(total->value, total->unit).text, "");
        free(before);
        free(name);
    }
    terminal_end_line(terminal);
}

static bool has_like_row(const struct table *table, const struct table_row *wanted)
{
    VEC_EACH (row, table->rows)
        if (compare_costs(0, &row->place, 0, &wanted->place) == 0)
            return llabs(row->value - wanted->value) <= row->value / 10;
    return false;
}

/* Whether a table has only places of the one above it, with about the same values. */
static bool repeats(const struct table *table, const struct table *above)
{
    VEC_EACH (row, table->rows)
        if (!has_like_row(above, row))
            return false;
    return table->unit == above->unit;
}

/* Whether "Worth a look" names the table's first place anyway. */
static bool leads_a_finding(const struct table *table, const struct findings *findings)
{
    for (size_t i = 0; table->rows.count && i < findings->count; i++)
        if (compare_costs(0, &table->rows.items[0].place, 0, &findings->items[i].place) == 0)
            return true;
    return false;
}

/* One width for all tables, so that their columns line up. */
static int measure_values(const struct summary *summary)
{
    const struct table *cpu = &summary->cpu_table;
    int width = cpu->metric ? cost_columns_for(cpu->unit, cpu->total).value_width : 0;
    const struct table *faults = &summary->faults_table;
    if (faults->total)
        width = MAX(width, cost_columns_for(faults->unit, faults->total).value_width);
    for (size_t i = 0; i < summary->table_count; i++) {
        const struct table *table = &summary->tables[i];
        width = MAX(width, cost_columns_for(table->unit, table->total).value_width);
    }
    return width + 1;
}

static void print_titled_table(const struct terminal *terminal, const struct summary *summary,
                               const struct table *table)
{
    bool asked_for =
        summary->query->options.metric && (summary->allocators || table == &summary->cpu_table);
    if (!table->total && !asked_for)
        return;
    char *label = label_metric_in(summary->query, table->metric);
    terminal_print(terminal, STYLE_STRONG, "  %s", label);
    free(label);
    if (asked_for)
        terminal_print(terminal, STYLE_PLAIN, ": %s", figure_value(table->total, table->unit).text);
    terminal_end_line(terminal);
    print_table_with_callers(terminal, table, measure_values(summary));
}

static void print_my_table(const struct terminal *terminal, const struct summary *summary)
{
    if (!summary->my_table.rows.count)
        return;
    terminal_print(terminal, STYLE_STRONG, "  In your own code");
    terminal_line(terminal, STYLE_FAINT, " (--mine shows more)");
    print_table_with_callers(terminal, &summary->my_table, measure_values(summary));
}

/* About a table after the first. On one screen, what is left must be news, and a hundredth of the
 * peak. */
static bool is_worth_showing(const struct summary *summary, const struct table *table)
{
    if (repeats(table, &summary->tables[0]))
        return false;
    return !summary->brief || !(summary->lost.metric || leaks_only_the_runtimes(summary) ||
                                leads_a_finding(table, &summary->findings) ||
                                table->total < summary->tables[0].total / 100);
}

/* A pool or a selection is known at stored instants only, and these may miss its peak. */
static bool chart_reaches_peak(const struct summary *summary)
{
    const struct bands *bands = &summary->report.bands;
    return bands->is_whole_heap ||
           bands->other.weight >= summary->peak_bytes - summary->peak_bytes / 10;
}

static void print_heap(const struct terminal *terminal, const struct summary *summary)
{
    terminal_end_line(terminal);
    print_heap_headline(terminal, summary);
    if (summary->report.timeline.points.count > 1 && chart_reaches_peak(summary))
        print_small_chart(terminal, &summary->report);
    print_titled_table(terminal, summary, &summary->tables[0]);
    print_my_table(terminal, summary);
    for (size_t i = 1; i < summary->table_count; i++)
        if (is_worth_showing(summary, &summary->tables[i]))
            print_titled_table(terminal, summary, &summary->tables[i]);
    if (!summary->query->options.metric)
        print_unscanned(terminal, summary);
    if (summary->largest_holders.count)
        print_holder_outline(terminal, summary->holders, &summary->largest_holders,
                             measure_values(summary));
    if (summary->histograms.count && summary->allocations) {
        terminal_end_line(terminal);
        print_histograms(terminal, &summary->histograms, 2);
    }
}

static void print_cpu(const struct terminal *terminal, const struct summary *summary)
{
    const struct query *query = summary->query;
    bool is_cpu = recorded_cpu(query->profile) && metric_is_sampled(summary->cpu_table.metric);
    terminal_end_line(terminal);
    if (is_cpu)
        print_cpu_headline(terminal, query, &summary->cpu, summary->brief);
    if (query->options.metric || !is_cpu)
        print_titled_table(terminal, summary, &summary->cpu_table);
    else
        print_table_with_callers(terminal, &summary->cpu_table, measure_values(summary));
    if (!summary->table_count)
        print_my_table(terminal, summary);
}

static void print_calls(const struct terminal *terminal, const struct table *table)
{
    terminal_end_line(terminal);
    struct facts facts = facts_begin(terminal, "Calls");
    facts_add(&facts, "", figure_count((uint64_t)table->total).text, " counted");
    facts_add(&facts, "by caller: cairn tree --metric calls --callers", "", "");
    terminal_end_line(terminal);
    if (table->total)
        print_table(terminal, table);
}

void print_summary(const struct terminal *terminal, const struct summary *summary)
{
    const struct query *query = summary->query;
    print_what_ran(terminal, summary);
    print_filters(terminal, query);
    /* That figures are missing has to be known before they are read. */
    struct notes first = {0}, last = {0};
    VEC_EACH (note, summary->notes)
        notes_add_copy(summary->table_count && note_tells_of_unseen_heap(note) ? &first : &last,
                       note, "");
    print_notes(terminal, &first);
    print_deadlocks(terminal, &summary->locks, summary->brief);
    if (summary->lost.metric)
        print_lost(terminal, summary, measure_values(summary));
    if (summary->processes.rows.count > 1 && !query->options.pool) {
        terminal_end_line(terminal);
        print_processes(terminal, query->profile, &summary->processes);
    }
    if (summary->table_count)
        print_heap(terminal, summary);
    if (summary->table_count && !query->options.metric && !query->options.pool) {
        print_pools(terminal, summary);
        if (summary->attachment.first_rss_bytes) {
            print_earlier_memory(terminal, summary);
            print_rss_change(terminal, summary);
        }
        print_resident(terminal, summary);
    } else if (summary->attachment.first_rss_bytes && !summary->table_count &&
               !query->options.metric) {
        print_rss_alone(terminal, summary, measure_values(summary));
    }
    if (summary->foreign_totals.count)
        print_foreign_totals(terminal, summary);
    if (summary->cpu_table.metric)
        print_cpu(terminal, summary);
    if (summary->calls_table.metric)
        print_calls(terminal, &summary->calls_table);
    if (summary->waiting.explains_run)
        print_waiting(terminal, summary, measure_values(summary));
    print_findings(terminal, &summary->findings, summary->path);
    print_notes(terminal, &last);
    notes_free(&first);
    notes_free(&last);
}

void print_profile_summary(struct terminal terminal, const struct profile *profile,
                           const char *path)
{
    /* Another thread may be writing the profile to its file. */
    struct profile shown = *profile;
    shown.functions.items = NULL;
    shown.functions.count = shown.functions.capacity = 0;
    VEC_EACH (function, profile->functions)
        VEC_PUSH(shown.functions, *function);
    profile_use_function_aliases(&shown);
    struct query query;
    struct error unused = {0}; /* only options can fail */
    if (query_init(&query, &shown, &(struct query_options){.fold_plumbing = true}, &unused)) {
        struct summary_options options = SUMMARY_SCREEN;
        options.path = path;
        struct summary summary = summary_build(&query, options);
        print_summary(&terminal, &summary);
        summary_free(&summary);
        query_free(&query);
    }
    VEC_FREE(shown.functions);
}
