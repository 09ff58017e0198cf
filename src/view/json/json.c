#include "view/json/json.h"

#include "base/text.h"
#include "profile/aliases/aliases.h"
#include "query/totals/processes.h"
#include "view/json/json_values.h"

static const char *const ending_names[] = {
    [PROFILE_ENDING_UNKNOWN] = "unknown", [PROFILE_ENDING_EXIT] = "exit",
    [PROFILE_ENDING_SIGNAL] = "signal",   [PROFILE_ENDING_EXEC] = "exec",
    [PROFILE_ENDING_RUNNING] = "running",
};

static void put_ending(json_object *object, enum profile_ending ending, uint32_t status)
{
    json_put_text(object, "ending", ending_names[ending]);
    json_put_number_if(object, "status",
                       ending == PROFILE_ENDING_EXIT || ending == PROFILE_ENDING_SIGNAL, status);
}

static void put_histograms(json_object *object, const struct histograms *histograms)
{
    json_object *by_name = json_put(object, "histograms", json_new_object());
    for (size_t kind = 0; kind < histograms->count; kind++) {
        const struct histogram *histogram = &histograms->items[kind];
        char *key = text_printable(histogram->name, "");
        json_object *bins = json_put_array(by_name, key);
        free(key);
        for (size_t bin = 0; bin < histogram->bin_count; bin++) {
            if (!histogram->counts[bin])
                continue;
            json_object *entry = json_append(bins, json_new_object());
            json_put_number(entry, "min", histogram_bin_start(histogram, bin));
            bool has_limit = bin + 1 < histogram->bin_count;
            json_put_number_if(entry, "max", has_limit, has_limit ? histogram->limits[bin] : 0);
            json_put_number(entry, "count", histogram->counts[bin]);
        }
    }
}

static void put_interval(json_object *object, const char *key, struct interval interval)
{
    json_object *ends = json_put(object, key, json_new_object());
    json_put_number(ends, "low", interval.low);
    json_put_number(ends, "high", interval.high);
}

static void put_total_interval(json_object *object, const char *key, const struct query *query,
                               const struct metric *metric)
{
    struct interval interval;
    if (estimate_total(query->profile, metric, &interval))
        put_interval(object, key, interval);
}

void json_put_calls(json_object *object, struct call_figure figure)
{
    if (!figure.state)
        return;
    json_put_number_if(object, "calls", figure.calls, (uint64_t)figure.calls);
    json_put_text(object, "calls_state", call_state_names[figure.state]);
    json_put_fraction_if(object, "nanoseconds_per_call", figure.cpu_us, call_figure_ns(figure));
}

static void put_uncounted(json_object *document, const struct call_figures *figures)
{
    json_object *all = json_put_array(document, "uncounted");
    VEC_EACH (function, figures->uncounted) {
        json_object *object = json_append(all, json_new_object());
        json_put_text(object, "name", function->name);
        json_put_text(object, "calls_state", call_state_names[function->state]);
    }
}

static void add_rows(json_object *rows, const struct table *table)
{
    VEC_EACH (row, table->rows) {
        json_object *object = json_append(rows, json_new_place(&row->place, row->value, row->self));
        if (table->has_intervals)
            put_interval(object, "interval", row->interval);
        if (row->is_foreign)
            json_put_flag(object, "not_mine", true);
        json_put_calls(object, call_figures_of(table->calls, &row->place));
        if (row->runtime)
            json_put_number(object, "runtime_bytes", row->runtime);
        if (row->indirect)
            json_put_number(object, "indirect_bytes", row->indirect);
        json_object *callers = table->options.callers ? json_put_array(object, "callers") : NULL;
        for (size_t i = 0; i < row->caller_count; i++) {
            json_object *caller = json_append(callers, json_new_object());
            json_put_text(caller, "name", row->callers[i].name);
            json_put_number(caller, "value", row->callers[i].value);
        }
        if (table->options.histograms)
            put_histograms(object, &row->histograms);
    }
    if (table->other_count)
        json_append(rows, json_new_other(table->other_count, table->other_self));
}

static json_object *new_breakdown(const struct profile_breakdown *breakdown)
{
    static const char *const keys[RESIDENT_PARTS] = {
        "heap_bytes",  "allocator_bytes", "mapped_bytes",    "file_bytes",   "stack_bytes",
        "cairn_bytes", "shared_bytes",    "inherited_bytes", "unseen_bytes", "unexplained_bytes"};
    json_object *object = json_new_object();
    json_put_seconds(object, "seconds", breakdown->time_ns);
    json_put_number(object, "rss_bytes", breakdown->rss);
    json_put_number(object, "heap_asked_bytes", breakdown->heap_asked);
    struct resident resident = resident_of(breakdown);
    for (enum resident_part part = 0; part < RESIDENT_PARTS; part++)
        json_put_number(object, keys[part], resident.bytes[part]);
    json_put_number(object, "swap_bytes", breakdown->swap);
    json_put_number_if(object, "padding_bytes", breakdown->is_split, breakdown_padding(breakdown));
    json_put_number_if(object, "pinned_bytes", breakdown->is_split, breakdown->pinned);
    json_put_number_if(object, "returnable_bytes", breakdown->is_split, breakdown->returnable);
    json_put_number_if(object, "huge_page_slack_bytes", breakdown->is_split, breakdown->huge_slack);
    return object;
}

static void put_accounts(json_object *object, const struct query *query,
                         const struct profile_process *process)
{
    static const char *const keys[PAGE_MOMENTS] = {"peak", "fall", "end"};
    json_object *moments = json_put(object, "resident_at", json_new_object());
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        const struct profile_account *account = profile_find_account(
            query->profile, (uint32_t)(process - query->profile->processes.items), moment);
        json_put(moments, keys[moment], account ? new_breakdown(&account->breakdown) : NULL);
    }
}

static void put_coverage(json_object *object, bool is_any_seen, bool is_whole)
{
    json_put_flag(object, "heap_seen", is_whole);
    json_put_flag(object, "heap_partly_seen", is_any_seen && !is_whole);
}

static json_object *new_unseen(const struct profile *profile, const struct profile_process *process)
{
    if (!process->unseen_bytes)
        return NULL;
    json_object *object = json_new_object();
    json_put_number(object, "bytes", process->unseen_bytes);
    json_put_text(object, "allocator", profile_text(profile, process->unseen_allocator));
    return object;
}

static json_object *new_attachment(const struct profile *profile,
                                   const struct profile_process *process)
{
    const struct profile_attachment *attachment = &process->attachment;
    if (!attachment->first_rss_bytes)
        return NULL;
    json_object *object = json_new_object();
    json_put_number(object, "first_rss_bytes", attachment->first_rss_bytes);
    json_put_number(object, "last_rss_bytes", attachment->last_rss_bytes);
    json_put_number(object, "earlier_bytes", attachment->earlier_bytes);
    json_put_number_if(object, "earlier_frees", process->allocator && !profile->sample_bytes,
                       attachment->earlier_frees);
    return object;
}

static json_object *new_cross_check(const struct profile_cross_check *check)
{
    if (!check->allocator_bytes)
        return NULL;
    json_object *object = json_new_object();
    json_put_number(object, "counted_bytes", check->counted_bytes);
    json_put_number(object, "counted_blocks", check->counted_blocks);
    json_put_number(object, "allocator_bytes", check->allocator_bytes);
    return object;
}

/* Null where the heap was recorded or imported, but this figure of it cannot be known. */
static void put_figure(json_object *object, const char *key, const struct query *query,
                       const char *metric, int64_t value)
{
    bool has_heap = recorded_heap(query->profile) || query->profile->imported;
    json_put_number_if(object, key, !has_heap || query_knows(query, metric), value);
}

static void put_time(json_object *object, const char *key, uint64_t ns)
{
    json_put_fraction_if(object, key, ns != TIME_UNKNOWN, (double)ns / 1e9);
}

/* In an imported profile, 0 stands for what the file does not say. */
static void put_stated_number(json_object *object, const char *key, const struct profile *profile,
                              uint64_t number)
{
    json_put_number_if(object, key, !profile->imported || number, number);
}

static uint64_t stated_time(const struct profile *profile, uint64_t ns)
{
    return profile->imported && !ns ? TIME_UNKNOWN : ns;
}

static void put_mapped(json_object *object, const struct query *query, int64_t bytes)
{
    json_put_number_if(object, "mapped_peak_bytes",
                       !query->profile->imported || query_knows(query, METRIC_MAPPED), bytes);
}

static json_object *new_process(const struct query *query, const struct process_row *row)
{
    const struct profile *profile = query->profile;
    const struct profile_process *process = row->process;
    json_object *object = json_new_object();
    put_stated_number(object, "pid", profile, process->pid);
    json_put(object, "name", json_new_text(row->name));
    json_put(object, "label", json_new_text(process_label(profile, process)));
    json_put_text(object, "command", profile_text(profile, process->command));
    json_put_number(object, "image", (uint64_t)(process - profile->processes.items));
    json_put_number_if(object, "parent_image", process->parent != PROFILE_NONE, process->parent);
    json_put_number(object, "count", row->count);
    put_coverage(object, row->heap_seen, row->is_heap_whole);
    json_put(object, "attached", new_attachment(profile, process));
    json_put(object, "unseen", new_unseen(profile, process));
    json_put_text(object, "allocator", profile_text(profile, process->allocator));
    put_figure(object, "peak_bytes", query, METRIC_PEAK, row->peak_bytes);
    put_time(object, "peak_seconds", stated_time(profile, row->peak_ns));
    put_figure(object, "allocations", query, METRIC_ALLOCS, row->allocations);
    put_figure(object, "allocated_bytes", query, METRIC_BYTES, row->allocated_bytes);
    put_figure(object, "leaked_bytes", query, METRIC_LEAKED, row->leaked_bytes);
    put_mapped(object, query, row->mapped_peak_bytes);
    put_stated_number(object, "max_rss_bytes", profile, row->max_rss_bytes);
    json_put_fraction_if(object, "cpu_seconds", recorded_cpu(profile),
                         (double)row->cpu_microseconds / 1e6);
    json_put(object, "resident", row->has_breakdown ? new_breakdown(&process->breakdown) : NULL);
    put_accounts(object, query, process);
    json_put(object, "cross_check",
             query->span.kind == SPAN_RUN ? new_cross_check(&process->cross_check) : NULL);
    put_time(object, "start_seconds", stated_time(profile, process->start_ns));
    put_time(object, "end_seconds", stated_time(profile, process->end_ns));
    put_ending(object, process->ending, process->status);
    return object;
}

static json_object *new_cpu(const struct query *query, const struct cpu_totals *cpu)
{
    static const char *const sources[] = {
        [PROFILE_CPU_OFF] = "", [PROFILE_CPU_PERF] = "perf", [PROFILE_CPU_TIMER] = "timer"};
    const struct profile *profile = query->profile;
    if (!recorded_cpu(profile))
        return NULL;
    json_object *object = json_new_object();
    json_put_fraction(object, "seconds", (double)cpu->microseconds / 1e6);
    put_stated_number(object, "samples", profile, cpu->samples);
    json_put_fraction_if(object, "hz", !profile->imported || cpu->samples, cpu->hz);
    json_put_text(object, "source", sources[profile->cpu_source]);
    json_put_fraction_if(object, "complete_stacks", cpu->samples,
                         share_of(cpu->complete_samples, cpu->samples));
    put_stated_number(object, "requested_hz", profile, profile->cpu_hz);
    put_stated_number(object, "lost_samples", profile, profile->lost_samples);
    put_time(object, "overhead_seconds",
             stated_time(profile, 1000 * (uint64_t)cpu->overhead_microseconds));
    json_put_number_if(object, "faults", cpu->has_faults, cpu->faults);
    struct bounds bounds = span_bounds(query, METRIC_CPU);
    json_put_span(object, "span", &bounds);
    return object;
}

static void put_places(json_object *places, const struct table *table)
{
    char *key = text_printable(table->metric, "");
    add_rows(json_put_array(places, key), table);
    free(key);
}

static void put_pools(json_object *document, const struct summary *summary)
{
    json_object *pools = json_put_array(document, "pools");
    VEC_EACH (pool, summary->pools) {
        json_object *object = json_append(pools, json_new_object());
        json_put(object, "name", json_new_text(pool->name));
        json_put_number(object, "peak_bytes", pool->peak_bytes);
        json_put_number(object, "allocations", pool->allocations);
        json_put_number(object, "allocated_bytes", pool->allocated_bytes);
        json_put_number(object, "live_bytes", pool->live_bytes);
    }
}

static void put_foreign_totals(json_object *document, const struct summary *summary)
{
    json_object *totals = json_put(document, "other_totals", json_new_object());
    VEC_EACH (total, summary->foreign_totals) {
        char *key = text_printable(total->name, "");
        json_put_number(totals, key, total->value);
        free(key);
    }
}

static json_object *new_sampling(const struct query *query)
{
    if (!query->profile->sample_bytes)
        return NULL;
    json_object *object = json_new_object();
    json_put_number(object, "sample_bytes", query->profile->sample_bytes);
    json_put_number(object, "samples", query->profile->heap_samples);
    json_object *intervals = json_put(object, "intervals", json_new_object());
    for (const char *const *name = metric_names; *name; name++) {
        const struct metric_info *info = metric_named(*name);
        if (info->family != FAMILY_HEAP || info->unit == PROFILE_UNIT_BYTE_MILLISECONDS ||
            !query_knows(query, *name))
            continue;
        struct metric metric = query_metric(query, *name);
        put_total_interval(intervals, *name, query, &metric);
        metric_free(&metric);
    }
    return object;
}

json_object *json_new_summary(const struct summary *summary)
{
    const struct query *query = summary->query;
    const struct profile *profile = query->profile;
    json_object *document = json_new_object(), *command = json_put_array(document, "command");
    VEC_EACH (argument, profile->command)
        json_append(command, json_new_text(profile_text(profile, *argument)));
    put_ending(document, profile->ending, profile->status);
    put_time(document, "start_unix_seconds",
             profile->start_unix_ns ? profile->start_unix_ns : TIME_UNKNOWN);
    put_time(document, "duration_seconds", stated_time(profile, summary->duration_ns));
    put_time(document, "cpu_seconds", stated_time(profile, summary->cpu_ns));
    struct bounds bounds = span_bounds(query, METRIC_LIVE);
    json_put_span(document, "span", &bounds);
    json_put_flag(document, "attached", profile_is_attached(profile));
    json_put_flag(document, "imported", profile->imported);
    put_coverage(document, summary->allocators, summary->is_heap_whole);
    put_figure(document, "peak_bytes", query, METRIC_PEAK, summary->peak_bytes);
    put_time(document, "peak_seconds",
             stated_time(profile, recorded_heap(profile) ? summary->peak.time_ns : 0));
    json_put_flag(document, "peak_exact",
                  !summary->peak.highest_stored &&
                      (summary->is_heap_whole || !summary->allocators) && !profile->imported &&
                      !profile->sample_bytes && !query_margin(query, METRIC_ID_PEAK));
    json_put_number(document, "peak_margin_bytes", query_margin(query, METRIC_ID_PEAK));
    json_put_number(document, "spacetime_margin", query_margin(query, METRIC_ID_SPACETIME));
    put_figure(document, "allocations", query, METRIC_ALLOCS, summary->allocations);
    put_figure(document, "allocated_bytes", query, METRIC_BYTES, summary->allocated_bytes);
    put_figure(document, "temporary_allocations", query, METRIC_TEMPORARY,
               summary->temporary_allocations);
    put_figure(document, "leaked_bytes", query, METRIC_LEAKED, summary->leaked_bytes);
    const struct scan_totals *scan = &summary->scan;
    json_put_number_if(document, "lost_bytes", scan->is_known, scan->lost);
    json_put_number_if(document, "lost_direct_bytes", scan->is_known, scan->lost_direct);
    json_put_number_if(document, "reachable_bytes", scan->is_known, scan->reachable);
    json_put_number_if(document, "unscanned_bytes", scan->is_known, scan->unscanned);
    put_figure(document, "live_bytes", query, METRIC_LIVE, summary->live_bytes);
    put_mapped(document, query, summary->mapped_peak_bytes);
    json_put_number(document, "lost_events", profile->lost_events);
    json_put(document, "heap_sampling", new_sampling(query));
    json_put(document, "cpu", new_cpu(query, &summary->cpu));

    json_object *processes = json_put_array(document, "processes");
    VEC_EACH (row, summary->processes.rows)
        json_append(processes, new_process(query, row));
    put_pools(document, summary);
    put_foreign_totals(document, summary);
    json_object *places = json_put(document, "places", json_new_object());
    for (size_t i = 0; i < summary->table_count; i++)
        put_places(places, &summary->tables[i]);
    if (summary->lost.metric) {
        put_places(places, &summary->lost);
        put_places(places, &summary->lost_by_head);
    }
    if (summary->calls_table.metric)
        put_places(places, &summary->calls_table);
    if (summary->cpu_table.metric)
        put_places(places, &summary->cpu_table);
    json_put(document, "holders",
             summary->holders ? json_new_holder_outline(summary->holders, &summary->largest_holders)
                              : NULL);
    json_put_waiting(document, summary);
    put_histograms(document, &summary->histograms);
    json_put_findings(document, &summary->findings, summary->path);
    return document;
}

void json_print_summary(FILE *stream, const struct summary *summary)
{
    json_finish(stream, json_new_summary(summary), &summary->notes);
}

void json_print_table(FILE *stream, const struct query *query, const struct table *table,
                      const struct notes *notes)
{
    json_object *document = json_new_document(&query->metric);
    put_total_interval(document, "interval", query, &query->metric);
    add_rows(json_put_array(document, "rows"), table);
    if (table->calls)
        put_uncounted(document, table->calls);
    json_finish(stream, document, notes);
}

static json_object *new_node(const struct tree_node *node)
{
    json_object *object = json_new_place(&node->place, node->value, node->self);
    json_put_calls(object, node->calls);
    json_object *children = json_put_array(object, "children");
    for (size_t i = 0; i < node->child_count; i++)
        json_append(children, new_node(&node->children[i]));
    if (node->other_count)
        json_put_array(json_append(children, json_new_other(node->other_count, node->other_value)),
                       "children");
    return object;
}

void json_print_tree(FILE *stream, const struct query *query, const struct tree_node *root,
                     const struct notes *notes)
{
    json_object *document = json_new_document(&query->metric);
    json_put(document, "root", new_node(root));
    json_finish(stream, document, notes);
}
