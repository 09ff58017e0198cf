#include "view/json.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/resident.h"
#include "view/labels.h"

#include <json-c/json.h>

static const char *const unit_names[] = {
    [PROFILE_UNIT_COUNT] = "count",
    [PROFILE_UNIT_BYTES] = "bytes",
    [PROFILE_UNIT_BYTE_MILLISECONDS] = "byte-milliseconds",
    [PROFILE_UNIT_MICROSECONDS] = "microseconds",
};

static const char *const ending_names[] = {
    [PROFILE_ENDING_UNKNOWN] = "unknown", [PROFILE_ENDING_EXIT] = "exit",
    [PROFILE_ENDING_SIGNAL] = "signal",   [PROFILE_ENDING_EXEC] = "exec",
    [PROFILE_ENDING_RUNNING] = "running",
};

static json_object *new_object(void)
{
    return check_allocation(json_object_new_object());
}

static json_object *new_text(const char *text)
{
    char *printable = text_printable(text, "\t\n");
    json_object *string = check_allocation(json_object_new_string(printable));
    free(printable);
    return string;
}

/* Returns `value`. NULL is JSON's null. */
static json_object *put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add(object, key, value);
    return value;
}

static json_object *append(json_object *array, json_object *value)
{
    json_object_array_add(array, value);
    return value;
}

static json_object *put_array(json_object *object, const char *key)
{
    return put(object, key, check_allocation(json_object_new_array()));
}

/* An empty text is null. */
static void put_text(json_object *object, const char *key, const char *text)
{
    put(object, key, *text ? new_text(text) : NULL);
}

static void put_number(json_object *object, const char *key, uint64_t number)
{
    put(object, key, check_allocation(json_object_new_uint64(number)));
}

static void put_flag(json_object *object, const char *key, bool flag)
{
    put(object, key, check_allocation(json_object_new_boolean(flag)));
}

static void put_fraction(json_object *object, const char *key, double number)
{
    char text[40];
    snprintf(text, sizeof text, "%.6f", number);
    put(object, key, check_allocation(json_object_new_double_s(number, text)));
}

static void put_seconds(json_object *object, const char *key, uint64_t ns)
{
    put_fraction(object, key, (double)ns / 1e9);
}

static void put_ending(json_object *object, enum profile_ending ending, uint32_t status)
{
    put_text(object, "ending", ending_names[ending]);
    if (ending == PROFILE_ENDING_EXIT || ending == PROFILE_ENDING_SIGNAL)
        put_number(object, "status", status);
    else
        put(object, "status", NULL);
}

static void put_histograms(json_object *object, const struct histograms *histograms)
{
    json_object *by_name = put(object, "histograms", new_object());
    for (size_t kind = 0; kind < histograms->count; kind++) {
        const struct histogram *histogram = &histograms->items[kind];
        char *key = text_printable(histogram->name, "");
        json_object *bins = put_array(by_name, key);
        free(key);
        for (size_t bin = 0; bin < histogram->bin_count; bin++) {
            if (!histogram->counts[bin])
                continue;
            json_object *entry = append(bins, new_object());
            put_number(entry, "min", histogram_bin_start(histogram, bin));
            if (bin + 1 < histogram->bin_count)
                put_number(entry, "max", histogram->limits[bin]);
            else
                put(entry, "max", NULL);
            put_number(entry, "count", histogram->counts[bin]);
        }
    }
}

static json_object *new_place(const struct place *place, int64_t value, int64_t self)
{
    json_object *object = new_object();
    put(object, "name", new_text(place->name));
    put_number(object, "value", value);
    put_number(object, "self", self);
    if (*place->file)
        put_text(object, "file", place->file);
    if (place->line)
        put_number(object, "line", place->line);
    if (*place->module)
        put_text(object, "module", place->module);
    if (place->process)
        put_number(object, "pid", place->process->pid);
    if (place->thread)
        put_number(object, "tid", place->thread->tid);
    return object;
}

static json_object *new_other(size_t count, int64_t value)
{
    struct figure label = label_other_places(count);
    json_object *object =
        new_place(&(struct place){.name = label.text, .file = "", .module = ""}, value, value);
    put_number(object, "other_places", count);
    return object;
}

static void add_rows(json_object *rows, const struct table *table)
{
    VEC_EACH (row, table->rows) {
        json_object *object = append(rows, new_place(&row->place, row->value, row->self));
        json_object *callers = table->options.callers ? put_array(object, "callers") : NULL;
        for (size_t i = 0; i < row->caller_count; i++) {
            json_object *caller = append(callers, new_object());
            put_text(caller, "name", row->callers[i].name);
            put_number(caller, "value", row->callers[i].value);
        }
        if (table->options.histograms)
            put_histograms(object, &row->histograms);
    }
    if (table->other_count)
        append(rows, new_other(table->other_count, table->other_self));
}

/* Adds the warnings, prints the document and frees it. */
static void finish(FILE *stream, json_object *document, const struct notes *notes)
{
    json_object *warnings = put_array(document, "warnings");
    VEC_EACH (text, notes->texts)
        append(warnings, new_text(*text));
    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    fputs(check_allocation((char *)json_object_to_json_string_ext(document, flags)), stream);
    fputc('\n', stream);
    json_object_put(document);
}

static json_object *new_account(const struct profile_account *account)
{
    static const char *const keys[RESIDENT_PARTS] = {
        "heap_bytes",  "allocator_bytes", "mapped_bytes",     "file_bytes",
        "stack_bytes", "cairn_bytes",     "unexplained_bytes"};
    if (!account->rss)
        return NULL;
    json_object *object = new_object();
    put_seconds(object, "seconds", account->time_ns);
    put_number(object, "rss_bytes", account->rss);
    put_number(object, "heap_asked_bytes", account->heap_asked);
    struct resident resident = resident_of(account);
    for (enum resident_part part = 0; part < RESIDENT_PARTS; part++)
        put_number(object, keys[part], resident.bytes[part]);
    return object;
}

static json_object *new_cross_check(const struct profile_cross_check *check)
{
    if (!check->allocator_bytes)
        return NULL;
    json_object *object = new_object();
    put_number(object, "counted_bytes", check->counted_bytes);
    put_number(object, "counted_blocks", check->counted_blocks);
    put_number(object, "allocator_bytes", check->allocator_bytes);
    return object;
}

static json_object *new_process(const struct profile *profile, const struct process_row *row)
{
    const struct profile_process *process = row->process;
    json_object *object = new_object();
    put_number(object, "pid", process->pid);
    put(object, "name", new_text(row->name));
    put_text(object, "command", profile_text(profile, process->command));
    put_number(object, "image", (uint64_t)(process - profile->processes.items));
    if (process->parent == PROFILE_NONE)
        put(object, "parent_image", NULL);
    else
        put_number(object, "parent_image", process->parent);
    put_number(object, "count", row->count);
    put_flag(object, "heap_seen", row->heap_seen);
    put_text(object, "allocator", profile_text(profile, process->allocator));
    put_number(object, "peak_bytes", row->peak_bytes);
    put_seconds(object, "peak_seconds", process->peak_ns);
    put_number(object, "allocations", row->allocations);
    put_number(object, "allocated_bytes", row->allocated_bytes);
    put_number(object, "leaked_bytes", row->leaked_bytes);
    put_number(object, "mapped_peak_bytes", row->mapped_peak_bytes);
    put_number(object, "max_rss_bytes", row->max_rss_bytes);
    if (recorded_cpu(profile))
        put_fraction(object, "cpu_seconds", (double)row->cpu_microseconds / 1e6);
    else
        put(object, "cpu_seconds", NULL);
    put(object, "resident", new_account(&process->account));
    put(object, "cross_check", new_cross_check(&process->cross_check));
    put_seconds(object, "start_seconds", process->start_ns);
    put_seconds(object, "end_seconds", process->end_ns);
    put_ending(object, process->ending, process->status);
    return object;
}

static json_object *new_cpu(const struct profile *profile, const struct cpu_totals *cpu)
{
    if (!recorded_cpu(profile))
        return NULL;
    json_object *object = new_object();
    put_fraction(object, "seconds", (double)cpu->microseconds / 1e6);
    put_number(object, "samples", cpu->samples);
    put_fraction(object, "hz", cpu->hz);
    put_text(object, "source", profile->cpu_source == PROFILE_CPU_TIMER ? "timer" : "perf");
    if (cpu->samples)
        put_fraction(object, "complete_stacks", share_of(cpu->complete_samples, cpu->samples));
    else
        put(object, "complete_stacks", NULL);
    put_number(object, "requested_hz", profile->cpu_hz);
    put_number(object, "lost_samples", profile->lost_samples);
    put_fraction(object, "overhead_seconds", (double)cpu->overhead_microseconds / 1e6);
    if (cpu->has_faults)
        put_number(object, "faults", cpu->faults);
    else
        put(object, "faults", NULL);
    return object;
}

static void put_places(json_object *places, const struct table *table)
{
    char *key = text_printable(table->metric, "");
    add_rows(put_array(places, key), table);
    free(key);
}

void json_print_summary(FILE *stream, const struct summary *summary)
{
    const struct profile *profile = summary->query->profile;
    json_object *document = new_object(), *command = put_array(document, "command");
    VEC_EACH (argument, profile->command)
        append(command, new_text(profile_text(profile, *argument)));
    put_ending(document, profile->ending, profile->status);
    put_seconds(document, "start_unix_seconds", profile->start_unix_ns);
    put_seconds(document, "duration_seconds", profile->duration_ns);
    put_seconds(document, "cpu_seconds", profile->cpu_ns);
    put_flag(document, "heap_seen", summary->allocators);
    put_number(document, "peak_bytes", summary->peak_bytes);
    put_seconds(document, "peak_seconds", summary->peak_ns);
    put_number(document, "allocations", summary->allocations);
    put_number(document, "allocated_bytes", summary->allocated_bytes);
    put_number(document, "temporary_allocations", summary->temporary_allocations);
    put_number(document, "leaked_bytes", summary->leaked_bytes);
    put_number(document, "live_bytes", summary->live_bytes);
    put_number(document, "mapped_peak_bytes", summary->mapped_peak_bytes);
    put_number(document, "lost_events", profile->lost_events);
    put(document, "cpu", new_cpu(profile, &summary->cpu));

    json_object *processes = put_array(document, "processes");
    VEC_EACH (row, summary->processes.rows)
        append(processes, new_process(profile, row));
    json_object *places = put(document, "places", new_object());
    for (size_t i = 0; i < summary->table_count; i++)
        put_places(places, &summary->tables[i]);
    if (summary->cpu_table.metric)
        put_places(places, &summary->cpu_table);
    put_histograms(document, &summary->histograms);
    finish(stream, document, &summary->notes);
}

static json_object *new_document(const struct metric *metric)
{
    json_object *document = new_object();
    put_text(document, "metric", metric->name);
    put_text(document, "unit", unit_names[metric->unit]);
    put_number(document, "total", metric->total);
    put_number(document, "unfiltered_total", metric->whole);
    return document;
}

void json_print_table(FILE *stream, const struct query *query, const struct table *table,
                      const struct notes *notes)
{
    json_object *document = new_document(&query->metric);
    add_rows(put_array(document, "rows"), table);
    finish(stream, document, notes);
}

static json_object *new_node(const struct tree_node *node)
{
    json_object *object = new_place(&node->place, node->value, node->self);
    json_object *children = put_array(object, "children");
    for (size_t i = 0; i < node->child_count; i++)
        append(children, new_node(&node->children[i]));
    if (node->other_count)
        put_array(append(children, new_other(node->other_count, node->other_value)), "children");
    return object;
}

void json_print_tree(FILE *stream, const struct query *query, const struct tree_node *root,
                     const struct notes *notes)
{
    json_object *document = new_document(&query->metric);
    put(document, "root", new_node(root));
    finish(stream, document, notes);
}
