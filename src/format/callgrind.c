#include "format/writers.h"

#include "format/escape.h"
#include "format/real_calls.h"
#include "query/aggregate/call_sites.h"
#include "query/notes/notes.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct writer {
    FILE *stream;
    VEC(struct metric) events;
    size_t counted;    /* the event that stands in for the number of calls, or events.count */
    bool has_calls;    /* from --count, which then stand in its place */
    struct map called; /* has the functions that those are of */
    struct call_sites sites;
    struct map objects, files, functions; /* to the numbers of names that have been written */
    const char *object, *file;            /* the current ones */
};

/* Without it, a function that is outermost in some stacks would lose their cost. */
static const struct place root = {.name = "[total]", .file = "", .module = ""};

/* Per-process columns and those of pools have a colon in their names. */
static bool goes_with(const char *name, const char *first)
{
    return strcmp(name, first) != 0 && !strchr(name, ':') && !strchr(first, ':') &&
           metric_named(name)->family != FAMILY_PAGES &&
           metric_named(name)->family != FAMILY_CALLS &&
           metric_is_of_threads(name) == metric_is_of_threads(first);
}

static void choose_events(struct writer *writer, const struct query *query)
{
    /* The format has its own place for calls. */
    bool prefers_time = query->metric.id == METRIC_ID_CALLS && recorded_cpu(query->profile);
    const char *first = prefers_time ? METRIC_CPU : query->metric.name;
    VEC_PUSH(writer->events, query_metric(query, first));
    VEC_EACH (column, query->profile->columns) {
        const char *name = profile_text(query->profile, column->name);
        if (!goes_with(name, first))
            continue;
        struct metric metric = query_metric(query, name);
        if (metric.total)
            VEC_PUSH(writer->events, metric);
        else
            metric_free(&metric);
    }
    const char *count = metric_is_of_threads(query->metric.name) ? METRIC_SAMPLES : METRIC_ALLOCS;
    while (writer->counted < writer->events.count &&
           strcmp(writer->events.items[writer->counted].name, count) != 0)
        writer->counted++;
}

/* Letters and digits only, from a letter on: mapped_files is mappedFiles. */
static void write_event_name(const char *name, FILE *stream)
{
    if (!isascii(*name) || !isalpha(*name))
        fputc('e', stream);
    for (bool starts_word = false; *name; name++) {
        bool is_kept = isascii(*name) && isalnum(*name);
        if (is_kept)
            fputc(starts_word ? toupper(*name) : *name, stream);
        starts_word = !is_kept;
    }
}

static void write_totals(const struct writer *writer, const char *key)
{
    fputs(key, writer->stream);
    VEC_EACH (event, writer->events)
        fprintf(writer->stream, " %" PRId64, event->total);
    fputc('\n', writer->stream);
}

static void write_events(const struct writer *writer)
{
    FILE *stream = writer->stream;
    VEC_EACH (event, writer->events) {
        fputs("event: ", stream);
        write_event_name(event->name, stream);
        fputs(" : ", stream);
        escape_write(event->name, "", stream);
        fprintf(stream, " (%s)\n", unit_names[event->unit]);
    }
    fputs("events:", stream);
    VEC_EACH (event, writer->events) {
        fputc(' ', stream);
        write_event_name(event->name, stream);
    }
    fputc('\n', stream);
    write_totals(writer, "summary:");
}

static void write_header(const struct writer *writer, const struct query *query)
{
    FILE *stream = writer->stream;
    fputs("# callgrind format\nversion: 1\ncreator: cairn-" CAIRN_VERSION "\ncmd: ", stream);
    escape_write_command(query->profile, "", stream);
    if (writer->has_calls)
        fputs("\ndesc: Calls: exact for the functions that --count matched; 1 for any other",
              stream);
    else if (writer->counted < writer->events.count)
        fprintf(stream, "\ndesc: Calls: not measured; each call's count is its '%s'",
                writer->events.items[writer->counted].name);
    else
        fputs("\ndesc: Calls: not measured; each call's count is 1", stream);
    struct notes notes = notes_collect(query);
    VEC_EACH (note, notes) {
        fputs("\ndesc: Note: ", stream);
        escape_write(note->text, "", stream);
    }
    notes_free(&notes);
    fputs("\npositions: line\n", stream);
    write_events(writer);
}

/* A name is spelled once, and after that its number is enough. Readers skip its leading spaces. */
static void write_name(const struct writer *writer, const char *key, struct map *numbers,
                       const void *identity, const char *name)
{
    size_t known = numbers->count;
    uint32_t number = map_number(numbers, (uintptr_t)identity);
    fprintf(writer->stream, "%s=(%u)", key, number);
    if (number > known) {
        fputc(' ', writer->stream);
        escape_write(*name ? name : "???", *name == ' ' ? " " : "", writer->stream);
    }
    fputc('\n', writer->stream);
}

static void write_path(const struct writer *writer, const char *key, struct map *numbers,
                       const char *path)
{
    write_name(writer, key, numbers, *path ? path : NULL, path);
}

static const struct place *line_at(const struct writer *writer, uint32_t line)
{
    return line == CALL_SITE_NONE ? &root : &writer->sites.lines.all.items[line];
}

static const struct place *function_at(const struct writer *writer, uint32_t function)
{
    return function == CALL_SITE_NONE ? &root
                                      : line_at(writer, writer->sites.functions.items[function]);
}

static void begin_function(struct writer *writer, const struct place *function)
{
    fputc('\n', writer->stream);
    write_path(writer, "ob", &writer->objects, writer->object = function->module);
    write_path(writer, "fl", &writer->files, writer->file = function->file);
    write_name(writer, "fn", &writer->functions, function, function->name);
}

static void write_call(struct writer *writer, const struct call_site *site)
{
    const struct place *callee = function_at(writer, site->callee);
    if (callee->module != writer->object)
        write_path(writer, "cob", &writer->objects, callee->module);
    if (callee->file != writer->file)
        write_path(writer, "cfi", &writer->files, callee->file);
    write_name(writer, "cfn", &writer->functions, callee, callee->name);
    int64_t count = writer->counted < writer->events.count ? site->values[writer->counted] : 0;
    /* Readers take the cost of no calls for the caller's own. Yet Callgrind too writes 0 for a call
     * that began before the counting did. */
    if (writer->has_calls)
        count = map_get(&writer->called, site->callee) ? site->calls : 1;
    else if (!count)
        count = 1;
    fprintf(writer->stream, "calls=%" PRId64 " %u\n", count, callee->line);
}

/* The stacks of calls begin at their callers, which the root has not called. */
static bool is_worth_writing(const struct writer *writer, const struct call_site *site)
{
    if (!writer->has_calls || site->calls || site->callee == CALL_SITE_NONE)
        return true;
    for (size_t i = 0; i < writer->events.count; i++)
        if (site->values[i] && metric_table[writer->events.items[i].id].family != FAMILY_CALLS)
            return true;
    return false;
}

static void find_sites(struct writer *writer, const struct query *query)
{
    const struct metric *events = writer->events.items;
    if (!writer->has_calls) {
        writer->sites = call_sites_build(query, events, writer->events.count, NULL);
        return;
    }
    struct metric calls = query_metric(query, METRIC_CALLS);
    struct real_calls real;
    real_calls_init(&real, query);
    writer->sites = call_sites_build(&real.query, events, writer->events.count, calls.values);
    real_calls_free(&real);
    metric_free(&calls);
    VEC_EACH (site, writer->sites.all)
        if (site->calls)
            map_put(&writer->called, site->callee, true);
}

static void write_site(struct writer *writer, const struct call_site *site)
{
    const struct place *line = line_at(writer, site->line);
    if (line->file != writer->file)
        write_path(writer, "fi", &writer->files, writer->file = line->file);
    if (site->callee != CALL_SITE_NONE)
        write_call(writer, site);
    fprintf(writer->stream, "%u", line->line);
    for (size_t i = 0; i < writer->events.count; i++)
        fprintf(writer->stream, " %" PRId64, site->values[i]);
    fputc('\n', writer->stream);
}

void callgrind_write(const struct query *query, FILE *stream)
{
    struct writer writer = {.stream = stream, .has_calls = query_knows(query, METRIC_CALLS)};
    choose_events(&writer, query);
    find_sites(&writer, query);
    write_header(&writer, query);
    VEC_EACH (site, writer.sites.all) {
        if (site == writer.sites.all.items || site[-1].function != site->function)
            begin_function(&writer, function_at(&writer, site->function));
        if (is_worth_writing(&writer, site))
            write_site(&writer, site);
    }
    write_totals(&writer, "\ntotals:");

    map_free(&writer.called);
    map_free(&writer.functions);
    map_free(&writer.files);
    map_free(&writer.objects);
    call_sites_free(&writer.sites);
    VEC_EACH (event, writer.events)
        metric_free(event);
    VEC_FREE(writer.events);
}
