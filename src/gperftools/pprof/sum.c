#include "gperftools/pprof/report.h"

#include "base/memory.h"
#include "format/import/import.h"
#include "query/notes/notes.h"
#include "query/totals/heap_metrics.h"
#include "transform/merge_code.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const char *const heap_metrics[] = {METRIC_LIVE, METRIC_LIVE_BLOCKS, METRIC_BYTES,
                                           METRIC_ALLOCS};

struct total {
    const char *metric;
    VEC(int64_t) values; /* by stack of the sum */
};

struct adder {
    struct sum *sum;
    const struct pprof_options *options;
    struct code_index code;
    VEC(struct total) totals; /* the first is of `metric` */
    int64_t magnitude;        /* of all that was added or subtracted, which bounds every sum */
    const char *metric;       /* set by the first input */
    enum profile_unit unit;
};

bool is_pprof_heap_metric(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(heap_metrics); i++)
        if (strcmp(name, heap_metrics[i]) == 0)
            return true;
    return false;
}

static const char *usual_metric(const struct profile *profile, const struct unit *unit)
{
    if (unit && unit->kind == PROFILE_UNIT_MICROSECONDS && recorded_cpu(profile))
        return METRIC_CPU;
    if (unit && unit->kind == PROFILE_UNIT_BYTES && profile_find_column(profile, METRIC_LIVE))
        return METRIC_LIVE;
    if (profile_find_column(profile, METRIC_SAMPLES))
        return METRIC_SAMPLES;
    return profile_find_column(profile, METRIC_LIVE) ? METRIC_LIVE : NULL;
}

/* pprof's samples all stand for the same time. Cairn's own do not, so theirs is counted out in
 * periods, and what a row leaves over goes to the next. */
static void even_out_samples(struct profile *profile)
{
    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU);
    const struct profile_column *samples = profile_find_column(profile, METRIC_SAMPLES);
    if (!cpu || !samples || profile->cpu_source == PROFILE_CPU_OFF || !profile->cpu_hz)
        return;
    int64_t period = MAX(1000000 / profile->cpu_hz, 1), rest = period / 2;
    for (size_t row = 0; row < profile->rows.count; row++) {
        rest += cpu->values[row] % period;
        samples->values[row] = cpu->values[row] / period + rest / period;
        rest %= period;
    }
}

/* A recording does not store this column, but it follows from others. */
static void add_live_blocks(struct profile *profile, struct notes *notes)
{
    struct query query;
    struct error unused = {0};
    struct query_options options = {.metric = METRIC_LIVE, .keep_wrappers = true};
    if (profile_find_column(profile, METRIC_LIVE_BLOCKS) ||
        !profile_find_column(profile, METRIC_ALLOCS) ||
        !query_init(&query, profile, &options, &unused))
        return;
    heap_metrics_add_notes(notes, &query);
    struct heap_metrics heap = heap_metrics_of(&query);
    int64_t *blocks = profile_add_column(profile, METRIC_LIVE_BLOCKS, PROFILE_UNIT_COUNT);
    for (size_t row = 0; row < profile->rows.count; row++)
        blocks[row] = heap.items[HEAP_LIVE_BLOCKS].values[row];
    heap_metrics_free(&heap);
    query_free(&query);
}

static void adopt_first(struct adder *adder, const struct query *query)
{
    struct profile *sum = &adder->sum->profile;
    const struct profile *first = query->profile;
    adder->metric = profile_text(sum, string_table_add(&sum->strings, query->metric.name));
    adder->unit = query->metric.unit;
    VEC_PUSH(adder->totals, (struct total){.metric = adder->metric});
    bool takes_all = adder->options->output == OUTPUT_RAW && is_pprof_heap_metric(adder->metric);
    for (size_t i = 0; takes_all && i < COUNT_OF(heap_metrics); i++)
        if (strcmp(heap_metrics[i], adder->metric) != 0 &&
            profile_find_column(first, heap_metrics[i]))
            VEC_PUSH(adder->totals, (struct total){.metric = heap_metrics[i]});
    VEC_EACH (word, first->command)
        VEC_PUSH(sum->command, copy_text(sum, first, *word));
    sum->start_unix_ns = first->start_unix_ns;
    sum->duration_ns = first->duration_ns;
    sum->cpu_hz = first->cpu_hz;
    struct profile_process process = {.parent = PROFILE_NONE, .count = 1};
    VEC_EACH (image, first->processes)
        if (image->allocator)
            process.allocator = copy_text(sum, first, image->allocator);
    VEC_PUSH(sum->processes, process);
    VEC_PUSH(sum->threads, (struct profile_thread){.count = 1});
    if (!adder->options->metric && metric_is_of_threads(adder->metric) &&
        profile_find_column(first, METRIC_LIVE))
        notes_add_once(&adder->sum->notes, NOTE_OUTPUT,
                       "These are CPU samples. The profile has the heap too: see "
                       "--inuse_space, --alloc_objects and --metric=peak.");
}

static bool add_values(struct adder *adder, const struct query *query, int sign,
                       struct error *error)
{
    struct sum *sum = adder->sum;
    const struct profile *profile = query->profile;
    if (query->metric.unit != adder->unit)
        return FAIL(error, "its '%s' has another unit than the first profile's", adder->metric);
    VEC_EACH (total, adder->totals) {
        if (!metric_check(profile, NULL, total->metric, error))
            return false;
        if (__builtin_add_overflow(adder->magnitude, query_total(query, total->metric),
                                   &adder->magnitude))
            return FAIL(error, "the sum of '%s' would not fit in 63 bits", total->metric);
    }
    if (metric_named(adder->metric)->id == METRIC_ID_SAMPLES &&
        profile->cpu_hz != sum->profile.cpu_hz)
        notes_add_once(&sum->notes, NOTE_OUTPUT,
                       "The profiles were sampled at different rates, so their samples do "
                       "not weigh the same. --metric=cpu gives time.");

    uint32_t *stacks = merge_code(&sum->profile, &adder->code, profile, NULL);
    VEC_EACH (total, adder->totals) {
        struct metric metric = query_metric(query, total->metric);
        while (total->values.count < sum->profile.stacks.count)
            VEC_PUSH(total->values, 0);
        for (size_t row = 0; row < profile->rows.count; row++)
            total->values.items[stacks[profile->rows.items[row].stack]] +=
                sign * metric.values[row];
        metric_free(&metric);
    }
    free(stacks);

    struct notes notes = notes_collect(query);
    VEC_EACH (note, notes)
        notes_add_once(&sum->notes, NOTE_QUOTATION, note->text);
    notes_free(&notes);
    return true;
}

static bool names_server(const char *path)
{
    const char *colon = strchr(path, ':');
    return colon && colon[1] && strchr("/0123456789", colon[1]) && access(path, F_OK) != 0;
}

static bool add_file(struct adder *adder, const char *path, int sign, struct error *error)
{
    if (names_server(path))
        return FAIL(error,
                    "%s: no such file, and servers are not asked; save the profile with "
                    "curl, and name that file",
                    path);
    struct profile profile;
    if (!profile_load(&profile, path, &(struct import_options){.binary = adder->options->program},
                      error))
        return false;
    even_out_samples(&profile);
    const char *metric = adder->metric ? adder->metric : adder->options->metric;
    if (adder->options->output == OUTPUT_RAW ||
        (metric && metric_named(metric)->id == METRIC_ID_LIVE_BLOCKS))
        add_live_blocks(&profile, &adder->sum->notes);
    const struct unit *unit = adder->options->output == OUTPUT_RAW ? NULL : adder->options->unit;
    struct query_options options = {.metric = metric ? metric : usual_metric(&profile, unit),
                                    .keep_wrappers = true};
    struct query query;
    bool ok = query_init(&query, &profile, &options, error);
    if (ok) {
        if (!adder->metric)
            adopt_first(adder, &query);
        ok = add_values(adder, &query, sign, error);
        query_free(&query);
    }
    if (!ok)
        error_add_context(error, "%s", path);
    profile_free(&profile);
    return ok;
}

static void add_rows(struct adder *adder)
{
    struct profile *profile = &adder->sum->profile;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        bool has_value = false;
        VEC_EACH (total, adder->totals) {
            int64_t *value = &total->values.items[stack];
            *value = adder->options->drop_negative ? MAX(*value, 0) : *value;
            has_value |= *value != 0;
            adder->sum->has_negative |= *value < 0;
        }
        if (has_value)
            VEC_PUSH(profile->rows, (struct profile_row){.stack = stack});
    }
    VEC_EACH (total, adder->totals) {
        int64_t *column = profile_add_column(
            profile, total->metric,
            total == adder->totals.items ? adder->unit : metric_named(total->metric)->unit);
        VEC_EACH (row, profile->rows)
            *column++ = total->values.items[row->stack];
    }
}

bool sum_load(struct sum *sum, const struct pprof_options *options, struct error *error)
{
    *sum = (struct sum){0};
    profile_init(&sum->profile);
    struct adder adder = {.sum = sum, .options = options};
    bool ok = true;
    VEC(const char *) paths = {0};
    for (char **path = options->profiles; *path; path++)
        VEC_PUSH(paths, *path);
    paths.count = profile_paths_drop_twins(paths.items, paths.count, false, &sum->notes);
    VEC_EACH (path, paths)
        ok = ok && add_file(&adder, *path, 1, error);
    VEC_FREE(paths);
    ok = ok && (!options->base || add_file(&adder, options->base, -1, error));
    if (ok)
        add_rows(&adder);
    VEC_EACH (total, adder.totals)
        VEC_FREE(total->values);
    VEC_FREE(adder.totals);
    code_index_free(&adder.code);
    return ok;
}

void sum_free(struct sum *sum)
{
    notes_free(&sum->notes);
    profile_free(&sum->profile);
}
