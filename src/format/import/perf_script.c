/* The text of `perf script`: for each sample a header, and then its call chain from the leaf. */
#include "base/memory.h"
#include "base/text.h"
#include "format/import/common/chronicle.h"
#include "format/import/parsers.h"
#include "format/import/perf_line.h"

#include <sys/param.h>

enum {
    KEPT_DEPTH = 127, /* by the kernel, and by perf script */
    LEAST_STEP_NS = 1000000,
    SAMPLES_PER_STEP = 4,
};

/* Those that every header of a file has, or none. */
#define STEADY_FIELDS (PERF_TID | PERF_TIME | PERF_EVENT)

struct event {
    string_id name;      /* as perf prints it, with modifiers such as ":ppp" */
    uint32_t sum, count; /* metrics: of the periods, or PROFILE_NONE; and of the samples */
    bool is_clock, is_cycles;
};

struct known_frame {
    uint64_t address;
    uint32_t module;
    struct profile_frame frame;
    bool is_inlined;
};

struct sample {
    bool is_open, has_chain;
    uint32_t thread;
    struct event event;
    uint64_t period, time_ns;
    VEC(struct known_frame) frames;
};

struct perf_script {
    struct builder *builder;
    struct chronicle chronicle;
    unsigned fields; /* of the first header */
    bool has_header, has_chains, is_in_record;
    uint64_t samples, lost, first_ns, time_ns, cpu_ns;
    size_t last_line;
    VEC(struct event) events;
    struct sample sample;

    /* Most lines of frames come again and again. */
    struct string_table frame_lines;
    VEC(struct known_frame) known_frames;

    VEC(struct profile_frame) inlined;
    VEC(uint32_t) locations;
};

/* Also the program's source, which the field srccode puts after a bar. */
static bool is_comment(const char *line)
{
    return (line[0] == '#' && (!line[1] || line[1] == ' ')) || line[0] == '|';
}

bool is_perf_script(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line;
    bool fits = false;
    while ((line = lines_next(&lines)) && is_comment(line))
        fits |= text_starts_with(line, "# captured on");
    if (line && !fits && !(fits = perf_is_frame(line, false))) {
        struct perf_header header;
        bool ends_in_colon = line[strlen(line) - 1] == ':';
        perf_parse_header(line, &header);
        fits = header.fields & PERF_TIME || (header.fields & PERF_TID && ends_in_colon) ||
               (header.frame && strchr(header.frame, ' ')) ||
               ((line = lines_next(&lines)) && perf_is_frame(line, false));
    }
    return lines_end_trial(&lines, fits);
}

/* "cycles:ppp" and "cpu_core/cycles/P", but not "sched:sched_switch". The caller frees it. */
static char *strip_modifiers(const char *event)
{
    char *name = xstrdup(event), *end = name + strlen(name);
    while (end > name && strchr("ukhIGHpPSDWebR", end[-1]))
        end--;
    if (end - name > 1 && (end[-1] == ':' || end[-1] == '/'))
        end[-1] = '\0';
    char *options = strchr(name, '/');
    if (options && strchr(options, '=') && !strstr(options, "event=")) /* "cpu-clock/period=9/" */
        *options = '\0';
    return name;
}

static uint32_t add_metric(struct builder *builder, const char *name, const char *unit)
{
    size_t known = builder->metrics.count;
    uint32_t metric = builder_metric_in(builder, name, unit);
    if (metric != known)
        return PROFILE_NONE;
    builder->metrics.items[metric].history = HISTORY_TOTAL;
    return metric;
}

/* One event may be there twice, with other modifiers. The second then keeps those. */
static uint32_t add_event_metric(struct builder *builder, const char *name, const char *event,
                                 const char *suffix, const char *unit)
{
    char *plain = xasprintf("%s%s", name, suffix);
    uint32_t metric = add_metric(builder, plain, unit);
    for (int i = 1; metric == PROFILE_NONE && !builder->refusal; i++) {
        char *whole =
            i == 1 ? xasprintf("%s%s", event, suffix) : xasprintf("%s%s_%d", event, suffix, i);
        metric = add_metric(builder, whole, unit);
        free(whole);
    }
    free(plain);
    return metric;
}

static struct event find_event(struct perf_script *reader, const struct perf_header *header)
{
    struct builder *builder = reader->builder;
    struct event event = {builder_text(builder, header->event), .sum = PROFILE_NONE};
    bool has_period = header->fields & PERF_PERIOD;
    VEC_EACH (known, reader->events)
        if (known->name == event.name && (known->sum != PROFILE_NONE) == has_period)
            return *known;

    char *plain = strip_modifiers(header->event);
    event.is_clock = strcmp(plain, "cpu-clock") == 0 || strcmp(plain, "task-clock") == 0;
    event.is_cycles = !*plain || strstr(plain, "cycles");
    const char *name = event.is_clock                      ? METRIC_CPU
                       : strcmp(plain, "page-faults") == 0 ? METRIC_FAULTS
                       : *plain                            ? plain
                                                           : "period";
    if (has_period)
        event.sum = add_event_metric(builder, name, header->event, "",
                                     event.is_clock ? "nanoseconds" : "count");
    /* perf prints no period for a tracepoint, of which it takes every hit. */
    bool counts_all = !has_period && strchr(plain, ':');
    event.count =
        add_event_metric(builder, name, header->event, counts_all ? "" : "_samples", "count");
    free(plain);
    VEC_PUSH(reader->events, event);
    return event;
}

/* perf prints no pid unless it is asked to. A process goes by its main thread's latest name. */
static uint32_t find_thread(struct perf_script *reader, const struct perf_header *header)
{
    struct builder *builder = reader->builder;
    uint32_t pid = header->pid == UINT32_MAX ? 0 : header->pid;
    uint32_t tid = header->tid == UINT32_MAX ? 0 : header->tid;
    uint32_t process = builder_process(builder, pid, "");
    string_id *name = &builder->profile->processes.items[process].name;
    if (header->fields & PERF_PID && (pid == tid || !*name))
        *name = builder_text(builder, header->comm);
    return builder_thread(builder, process, tid, header->comm);
}

static struct known_frame parse_frame(struct builder *builder, char *text)
{
    struct perf_frame parsed;
    perf_parse_frame(text, &parsed);
    const char *path = text_starts_with(parsed.path, "[kernel.") ? PROFILE_KERNEL : parsed.path;
    /* An address is an offset in the file or one of the run, by perf's release and options. */
    char *name = *parsed.symbol && strstr(path, "/perf-") ? xstrdup(parsed.symbol)
                 : *parsed.symbol                         ? name_in_signature(parsed.symbol)
                 : *path == '[' || !*path                 ? xstrdup(*path ? path : "[unknown]")
                 : parsed.address <= UINT32_MAX
                     ? xasprintf("%s+0x%" PRIx64, basename(path), parsed.address)
                     : xasprintf("0x%" PRIx64, parsed.address);
    if (strstr(parsed.symbol, "@plt")) {
        free(name);
        name = xstrdup(parsed.symbol);
    }
    struct known_frame known = {parsed.address,
                                builder_module(builder, path, ""),
                                {.function = builder_function(builder, name, parsed.symbol)},
                                parsed.is_inlined};
    free(name);
    return known;
}

static bool add_frame(struct perf_script *reader, char *text, struct error *error)
{
    text = skip_spaces(text);
    string_id id = string_table_add(&reader->frame_lines, text);
    if (id > reader->known_frames.count)
        VEC_PUSH(reader->known_frames, parse_frame(reader->builder, text));
    if (id >= IMPORT_MAX_STACKS)
        return FAIL(error, "it is over the limit of 16,777,216 places in the code");
    return VEC_PUSH(reader->sample.frames, reader->known_frames.items[id - 1]) < IMPORT_MAX_DEPTH ||
           FAIL(error, "a stack is over the limit of 65,536 frames");
}

/* Inlined frames have the address of the one that holds them, and only that names the module. */
static uint32_t find_stack(struct perf_script *reader)
{
    const struct known_frame *last = VEC_LAST(reader->sample.frames);
    reader->locations.count = 0;
    VEC_EACH (known, reader->sample.frames) {
        VEC_PUSH(reader->inlined, known->frame);
        if (known->is_inlined && known < last && known[1].address == known->address)
            continue;
        VEC_PUSH(reader->locations,
                 builder_inlined_location(reader->builder, known->module, reader->inlined.items,
                                          reader->inlined.count));
        reader->inlined.count = 0;
    }
    return builder_whole_stack(reader->builder, reader->locations.items, reader->locations.count,
                               reader->locations.count == KEPT_DEPTH);
}

static void pass_time(struct perf_script *reader, uint64_t time_ns)
{
    struct chronicle *chronicle = &reader->chronicle;
    if (!reader->samples++)
        reader->first_ns = time_ns;
    if (time_ns > reader->first_ns)
        reader->time_ns = MAX(reader->time_ns, MIN(time_ns - reader->first_ns, CHRONICLE_MAX_NS));
    while (chronicle->due_ns < reader->time_ns)
        chronicle_add_point(chronicle,
                            (struct profile_point){chronicle->due_ns, .cpu_ns = reader->cpu_ns});
}

static void add_value(struct perf_script *reader, uint32_t row, uint32_t metric, uint64_t value)
{
    builder_add(reader->builder, row, metric, value);
    if (reader->fields & PERF_TIME)
        chronicle_add(&reader->chronicle, row, metric, (int64_t)value);
}

static bool is_cpu_time(const struct builder *builder, uint32_t metric)
{
    return metric_named(profile_text(builder->profile, builder->metrics.items[metric].name))->id ==
           METRIC_ID_CPU;
}

static void close_sample(struct perf_script *reader)
{
    struct sample *sample = &reader->sample;
    struct builder *builder = reader->builder;
    if (sample->is_open && !builder->refusal) {
        uint32_t row = builder_row(builder, sample->thread, find_stack(reader));
        pass_time(reader, sample->time_ns);
        add_value(reader, row, sample->event.count, 1);
        if (sample->event.sum != PROFILE_NONE) {
            add_value(reader, row, sample->event.sum, sample->period);
            if (sample->event.is_clock && is_cpu_time(builder, sample->event.sum))
                reader->cpu_ns += sample->period;
        }
    }
    sample->is_open = sample->has_chain = false;
    sample->frames.count = 0;
}

static void open_sample(struct perf_script *reader, const struct perf_header *header)
{
    struct sample *sample = &reader->sample;
    close_sample(reader);
    sample->is_open = true;
    sample->thread = find_thread(reader, header);
    sample->event = find_event(reader, header);
    sample->period = header->period;
    sample->time_ns = header->time_ns;
    if (!reader->samples && sample->event.is_clock && header->period < UINT32_MAX)
        reader->chronicle =
            chronicle_begin(reader->builder, MAX(LEAST_STEP_NS, SAMPLES_PER_STEP * header->period));
}

static bool parse_header(struct perf_script *reader, char *line, struct error *error)
{
    char shown[48];
    *stpncpy(shown, skip_spaces(line), sizeof shown - 1) = '\0';
    struct perf_header header;
    char *record = strstr(line, "PERF_RECORD_");
    if ((reader->is_in_record = record)) {
        uint64_t lost;
        if (take_word(&record, "PERF_RECORD_LOST lost") && take_number(&record, &lost))
            reader->lost += lost;
        return true;
    }
    perf_parse_header(line, &header);
    if (!reader->has_header)
        reader->fields = header.fields;
    reader->has_header = true;
    if ((header.fields ^ reader->fields) & STEADY_FIELDS ||
        (!(header.fields & STEADY_FIELDS) && (header.fields ^ reader->fields) & PERF_FRAME))
        return expected("a frame, or a sample with the fields of the first", shown, error);
    open_sample(reader, &header);
    return !header.frame || add_frame(reader, header.frame, error);
}

static bool parse_line(struct perf_script *reader, char *line, bool follows_blank,
                       struct error *error)
{
    struct sample *sample = &reader->sample;
    struct known_frame *last = VEC_LAST(sample->frames);
    if (perf_is_frame(line, reader->fields & PERF_TIME)) {
        if (!reader->has_header && (follows_blank || !sample->is_open))
            open_sample(reader, &(struct perf_header){.comm = "", .event = ""});
        if (!sample->has_chain) /* the header's was a data address */
            sample->frames.count = 0;
        reader->has_chains = sample->has_chain = true;
        return add_frame(reader, line, error);
    }
    if (reader->is_in_record && *line == '\t')
        return true;
    const char *file;
    bool is_inlined;
    if (!last || !perf_parse_source(line, &file, &last->frame.line, &is_inlined))
        return parse_header(reader, line, error);
    last->frame.file = builder_text(reader->builder, file);
    last->is_inlined |= is_inlined;
    return true;
}

/* METRIC_SAMPLES counts those of the clock, or else of the cycles if only one event has them. */
static void name_cpu_samples(struct perf_script *reader)
{
    const struct event *clock = NULL, *cycles = NULL;
    size_t cycle_events = 0;
    VEC_EACH (event, reader->events) {
        clock = !clock && event->is_clock ? event : clock;
        cycles = event->is_cycles ? event : cycles;
        cycle_events += event->is_cycles;
    }
    const struct event *chosen = clock ? clock : cycle_events == 1 ? cycles : NULL;
    struct builder *builder = reader->builder;
    string_id name = builder_text(builder, METRIC_SAMPLES);
    VEC_EACH (metric, builder->metrics)
        chosen = metric->name == name ? NULL : chosen;
    if (chosen)
        builder->metrics.items[chosen->count].name = name;
}

/* Without pids there is one process, which takes its threads' name if they agree. */
static void name_sole_process(struct profile *profile)
{
    string_id name = profile->threads.items[0].name;
    VEC_EACH (thread, profile->threads)
        name = thread->name == name ? name : 0;
    profile->processes.items[0].name = name;
}

static void add_notes(const struct perf_script *reader)
{
    struct notes *notes = &reader->builder->profile->notes;
    if (!reader->has_chains)
        notes_add(notes, NOTE_INCOMPLETE_STACKS,
                  "The samples have no callers. For those, run perf record with -g or --call-graph "
                  "dwarf, and perf script with the fields ip and sym.");
    if (reader->events.count > 1)
        notes_add(notes, NOTE_IMPORT,
                  "perf recorded %zu events. Each has its own metrics, which --metric chooses "
                  "among.",
                  reader->events.count);
    if (reader->lost)
        notes_add(notes, NOTE_DATA_MISSING, "perf lost %" PRIu64 " records.", reader->lost);
}

static bool finish(struct perf_script *reader, struct error *error)
{
    close_sample(reader);
    if (!builder_check(reader->builder, error))
        return false;
    if (!reader->samples)
        return FAIL(error, "it has no samples");
    name_cpu_samples(reader);
    if (!(reader->fields & PERF_PID))
        name_sole_process(reader->builder->profile);
    if (reader->fields & PERF_TIME)
        chronicle_finish(&reader->chronicle,
                         (struct profile_point){reader->time_ns, .cpu_ns = reader->cpu_ns});
    add_notes(reader);
    return true;
}

bool read_perf_script(struct builder *builder, struct lines *lines, struct error *error)
{
    struct perf_script reader = {.builder = builder,
                                 .chronicle = chronicle_begin(builder, LEAST_STEP_NS)};
    bool ok = true;
    for (char *line; ok && (line = lines_next(lines)); reader.last_line = lines->number)
        ok = is_comment(line) ||
             (parse_line(&reader, line, lines->number > reader.last_line + 1, error) &&
              builder_check(builder, error));
    ok = ok && finish(&reader, error);
    chronicle_free(&reader.chronicle);
    VEC_FREE(reader.events);
    VEC_FREE(reader.sample.frames);
    string_table_free(&reader.frame_lines);
    VEC_FREE(reader.known_frames);
    VEC_FREE(reader.inlined);
    VEC_FREE(reader.locations);
    return ok;
}
