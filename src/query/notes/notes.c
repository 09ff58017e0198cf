#include "query/notes/notes.h"

#include "base/listing.h"
#include "base/memory.h"
#include "profile/aliases/aliases.h"
#include "query/select/runtime_blocks.h"
#include "query/select/span.h"

#include <inttypes.h>
#include <string.h>

/* Missing names are worth a note from this share of the cost. */
#define NOTABLE_SHARE 0.05
/* Some samples always land where no walk can start, so less than this is no news. */
#define NOTABLE_TRUNCATED_SAMPLES 0.01
/* In a brief run, one or two samples are a large share by chance. */
#define NOTABLE_SAMPLE_COUNT 3
#define NOTABLE_TIMELESS_SHARE 0.01
#define LEAST_SHOWN_PERCENT 0.1

static void note_highest_stored(struct notes *notes, const struct query *query)
{
    const struct metric *metric = &query->metric;
    int64_t highest = metric->id == METRIC_ID_PEAK ? span_highest_heap(query) : 0;
    if (metric_is_peak_of_rest(query) || !metric->instant.highest_stored ||
        (highest && highest <= metric->total))
        return;
    char *between = highest ? xasprintf("the heap reached %" PRId64 " bytes", highest)
                            : xstrdup("it may have been higher");
    notes_add(notes, highest ? NOTE_HIGHEST_STORED : NOTE_SELECTION,
              "'%s' is the highest of the instants stored in this part of the run; between two of "
              "them %s.",
              metric->name, between);
    free(between);
}

static void note_peak_of_rest(struct notes *notes, const struct metric *metric)
{
    if (metric->most_peak <= metric->total)
        return;
    char *peak =
        metric->least_peak == metric->most_peak
            ? xasprintf("%" PRId64, metric->most_peak)
            : xasprintf("between %" PRId64 " and %" PRId64, metric->least_peak, metric->most_peak);
    notes_add(notes, NOTE_HIGHEST_STORED,
              "What is not ignored peaked at %s bytes. The places are those of its highest stored "
              "instant.",
              peak);
    free(peak);
}

static void note_instant(struct notes *notes, const struct query *query)
{
    const struct metric *metric = &query->metric;
    const struct query_options *options = &query->options;
    if (!metric->at_instant || !query_is_filtered(query))
        return;
    if (metric_is_peak_of_rest(query)) {
        note_peak_of_rest(notes, metric);
        return;
    }
    if (metric->own_instant == PROFILE_NONE) {
        notes_add(notes, NOTE_SELECTION,
                  "'%s' is what this selection held when %s total was "
                  "highest; its own highest may be more.%s",
                  metric->name, query->span.kind == SPAN_RANGE ? "the range's" : "the whole run's",
                  options->process ? " Give --process one PID for that process's own." : "");
        return;
    }
    const struct profile_process *process = &query->profile->processes.items[metric->own_instant];
    const char *name = process_label(query->profile, process);
    if (process->count > 1)
        note_add_subject(notes_add(notes, NOTE_HIGHEST_OF_RUNS,
                                   "'%s' is that of the highest of %" PRIu64 " runs of %s.",
                                   metric->name, process->count, name),
                         name);
    if (query_lists_images(query) && strpbrk(options->process, ",-"))
        notes_add(notes, NOTE_SELECTION,
                  "'%s' is that of the highest of these images, %s (pid %u).", metric->name, name,
                  process->pid);
    if (options->thread || options->focus || options->ignore)
        notes_add(notes, NOTE_SELECTION,
                  "'%s' is what this selection held when the total of %s "
                  "was highest; its own highest may be more.",
                  metric->name, name);
}

static char *describe_share(int64_t part, const struct metric *metric)
{
    double percent = 100 * share_of(part, metric->total);
    return percent < LEAST_SHOWN_PERCENT ? xasprintf("Under 0.1%% of '%s'", metric->name)
                                         : xasprintf("%.1f%% of '%s'", percent, metric->name);
}

/* The advice in a note on a share differs for an imported profile, so that counts as a subject. */
static void add_subjects(struct note *note, const struct query *query, const char *cause)
{
    note_add_subject(note_add_subject(note, query->metric.name), cause);
    if (query->profile->imported)
        note_add_subject(note, "imported");
}

static void note_timeless_share(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *column = query_column(query, query->metric.name);
    if (query->span.kind == SPAN_RUN || !column || column->history != HISTORY_TOTAL)
        return;
    int64_t *timed = history_at(profile, column, (uint32_t)profile->points.count - 1), sum = 0;
    struct metric whole = query_metric_of_run(query, query->metric.name);
    for (size_t row = 0; row < profile->rows.count; row++)
        sum += query->row_selected[row] ? whole.values[row] - timed[row] : 0;
    if (share_of(sum, whole.total) >= NOTABLE_TIMELESS_SHARE) {
        char *share = describe_share(sum, &whole);
        notes_add(notes, NOTE_NO_KNOWN_TIME,
                  "%s in the whole run has no known time, and counts in no part of it.", share);
        free(share);
    }
    metric_free(&whole);
    free(timed);
}

static bool rests_on_few_samples(const struct query *query, const struct metric *metric,
                                 int64_t part)
{
    if ((metric->id != METRIC_ID_CPU && metric->id != METRIC_ID_SAMPLES) ||
        !query_knows(query, METRIC_SAMPLES))
        return false;
    double samples = (double)query_total(query, METRIC_SAMPLES) * share_of(part, metric->total);
    return samples < NOTABLE_SAMPLE_COUNT;
}

static bool was_too_deep(const struct profile *profile, uint32_t stack)
{
    for (int i = 0; i < PROFILE_CUT_DEPTH && stack; i++)
        stack = profile->stacks.items[stack].parent;
    return stack && !profile->stacks.items[stack].parent;
}

static bool note_truncated_share(struct notes *notes, const struct query *query,
                                 const struct metric *metric)
{
    int64_t sum = 0, too_deep = 0;
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        if (!query->row_truncated[row])
            continue;
        sum += metric->values[row];
        if (was_too_deep(query->profile, query->profile->rows.items[row].stack))
            too_deep += metric->values[row];
    }
    bool of_threads = metric_is_of_threads(metric->name);
    if (!sum || (of_threads && share_of(sum, metric->total) < NOTABLE_TRUNCATED_SAMPLES) ||
        rests_on_few_samples(query, metric, sum))
        return false;
    const char *cause = "code there may need -fasynchronous-unwind-tables";
    if (query->profile->imported)
        cause = "the tool that made the file kept no more";
    else if (too_deep > sum / 2)
        cause = "in a recursion thousands of frames deep, which would take too long to follow";
    else if (of_threads && query->profile->cpu_source == PROFILE_CPU_TIMER)
        cause = "usually in JIT code without frame pointers";
    else if (of_threads)
        cause = "usually in a stack deeper than the kernel's 64 KiB copy, or in JIT code without "
                "frame pointers";
    char *share = describe_share(sum, metric);
    bool has_figure = 100 * share_of(sum, metric->total) >= LEAST_SHOWN_PERCENT;
    struct note *note =
        notes_add(notes, has_figure ? NOTE_TRUNCATED : NOTE_INCOMPLETE_STACKS,
                  "%s is in stacks marked " PROFILE_TRUNCATED
                  ", whose outer callers are missing; totals are unaffected. 'cairn tree "
                  "--metric %s --focus truncated' shows where they stop: %s.",
                  share, metric->name, cause);
    note_add_subject(note_add_subject(note, metric->name), cause);
    free(share);
    return true;
}

static void note_truncated_stacks(struct notes *notes, const struct query *query)
{
    if (!note_truncated_share(notes, query, &query->metric) && !query->options.metric &&
        query_is_of_memory(query, query->metric.name)) {
        struct metric allocs = query_metric(query, METRIC_ALLOCS);
        note_truncated_share(notes, query, &allocs);
        metric_free(&allocs);
    }
}

/* By module, the cost of the places that have no symbol. Labels, in brackets, need none, and nor
 * do the runtime's own blocks. */
static int64_t *sum_nameless(const struct query *query)
{
    const struct profile *profile = query->profile;
    int64_t *sums = xcalloc(profile->modules.count, sizeof *sums);
    int64_t *runtime = runtime_part_of(query, &query->metric);
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct call site = query->metric.values[row] ? row_site(query, row) : (struct call){0};
        if (!site.stack || (runtime && runtime[row]))
            continue;
        uint32_t module = stack_location(profile, site.stack)->module;
        if (module != PROFILE_NONE && !call_function(profile, site)->linkage_name &&
            *call_name(profile, site) != '[')
            sums[module] += query->metric.values[row];
    }
    free(runtime);
    return sums;
}

/* A notable share of a metric that is in code without symbols. */
struct stripped {
    int64_t sum;
    struct listing files;
    char *advice; /* NULL without a sum, or if no notes were asked for */
};

static char *advise_on_modules(const struct profile *profile, const bool *modules)
{
    return profile->imported ? xstrdup("") : advise_on_symbols(profile, modules, "FILE");
}

static void note_unreadable(struct notes *notes, const struct query *query, size_t module,
                            int64_t sum)
{
    const struct profile *profile = query->profile;
    const char *path = profile_text(profile, profile->modules.items[module].path);
    bool *alone = xcalloc(profile->modules.count, sizeof *alone);
    alone[module] = true;
    char *share = describe_share(sum, &query->metric);
    char *advice = profile->imported || profile->modules.items[module].build_id
                       ? advise_on_modules(profile, alone)
                       : xstrdup(" Keep that file readable and unchanged while recording.");
    add_subjects(notes_add(notes, NOTE_UNREADABLE_SYMBOLS,
                           "%s is in %s, whose symbols could not be read.%s", share, path, advice),
                 query, path);
    free(advice);
    free(share);
    free(alone);
}

/* Unless `notes` is NULL, it gets one for each file whose symbols could not be read at all. */
static struct stripped find_stripped(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    bool *modules = xcalloc(profile->modules.count, sizeof *modules);
    int64_t *sums = sum_nameless(query);
    struct stripped stripped = {0};
    for (size_t i = 0; i < profile->modules.count; i++) {
        if (share_of(sums[i], query->metric.total) < NOTABLE_SHARE ||
            rests_on_few_samples(query, &query->metric, sums[i]))
            continue;
        const char *path = profile_text(profile, profile->modules.items[i].path);
        if (profile->modules.items[i].symbols != PROFILE_SYMBOLS_NONE) {
            listing_add(&stripped.files, basename(path));
            stripped.sum += sums[i];
            modules[i] = true;
        } else if (notes) {
            note_unreadable(notes, query, i, sums[i]);
        }
    }
    stripped.advice = notes && stripped.sum ? advise_on_modules(profile, modules) : NULL;
    free(modules);
    free(sums);
    return stripped;
}

/* If the `first` query's note is about the same files, one note tells of both. */
static void note_missing_symbols(struct notes *notes, const struct query *query,
                                 const struct query *first)
{
    struct stripped stripped = find_stripped(notes, query);
    if (!stripped.sum)
        return;
    struct note *earlier = NULL;
    VEC_EACH (note, *notes)
        earlier = first && note->kind == NOTE_STRIPPED ? note : earlier;
    const char *files = listing_finish(&stripped.files);
    const char *advice = stripped.advice;
    char *share = describe_share(stripped.sum, &query->metric);
    if (earlier && note_is_about(earlier, files)) {
        char *first_share = describe_share(find_stripped(NULL, first).sum, &first->metric);
        free(earlier->text);
        earlier->text = xasprintf("%s and %s are in code without symbols, in %s.%s", first_share,
                                  share, files, advice);
        note_add_subject(earlier, query->metric.name);
        free(first_share);
    } else {
        add_subjects(notes_add(notes, NOTE_STRIPPED, "%s is in code without symbols, in %s.%s",
                               share, files,
                               earlier && strstr(earlier->text, advice) ? "" : advice),
                     query, files);
    }
    free(stripped.advice);
    free(share);
}

static void note_estimates(struct notes *notes, const struct query *query)
{
    if (!query->metric.is_estimated)
        return;
    const struct profile *profile = query->profile;
    double gap_mib = (double)profile->sample_bytes / (1 << 20);
    char *common = xasprintf(
        "The heap was sampled (%" PRIu64 " sample%s), so its figures are estimates; ranges "
        "hold the exact figure 19 times in 20. "
        "A figure of %.3g MiB is within 10%% and one of %.3g MiB within 50%%, or closer where "
        "blocks are large.",
        profile->heap_samples, profile->heap_samples == 1 ? "" : "s", 430 * gap_mib, 25 * gap_mib);
    const char *of_peak =
        query->metric.id == METRIC_ID_PEAK
            ? " The peak is the highest of many estimates, so it tends to be too high."
            : "";
    /* With this subject, a quotation of the peak's note covers those of the other metrics. */
    note_add_subject(notes_add(notes, NOTE_ESTIMATES, "%s%s", common, of_peak), common);
    free(common);
}

static void note_short_stacks(struct notes *notes, const struct query *query)
{
    if (!(query->options.focus || query->options.ignore) ||
        !metric_is_of_threads(query->metric.name) || !query_knows(query, METRIC_CALLS))
        return;
    notes_add(
        notes, NOTE_SELECTION, "%s",
        metric_is_sampled(query->metric.name)
            ? "Counts of calls and times per call are those of all stacks, whatever --focus and "
              "--ignore leave."
            : "A counted call has only its direct caller, so --focus and --ignore see no further.");
}

void notes_add_for_metric(struct notes *notes, const struct query *query, const struct query *first)
{
    note_estimates(notes, query);
    note_highest_stored(notes, query);
    note_instant(notes, query);
    note_timeless_share(notes, query);
    if (query->metric.id == METRIC_ID_FAULTS)
        notes_add(notes, NOTE_ESTIMATES,
                  "Page faults are sampled, so each stack's is an estimate.");
    note_short_stacks(notes, query);
    note_unscanned(notes, query);
    note_missing_pages(notes, query);
    note_truncated_stacks(notes, query);
    note_missing_symbols(notes, query, first);
}

struct notes notes_collect(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct notes notes = {0};
    if (query_is_of_memory(query, query->metric.name) && query->metric.id != METRIC_ID_RSS)
        notes_add_unseen_heaps(&notes, query);
    bool shows_calls = !query->options.metric || metric_is_of_threads(query->metric.name);
    VEC_EACH (note, profile->notes)
        if (shows_calls || note->kind < NOTE_CALLS_UNPATCHED || note->kind > NOTE_INLINING_UNKNOWN)
            notes_add_copy(&notes, note, "");
    if (profile->lost_events && profile->sample_bytes)
        notes_add(&notes, NOTE_LOST_HEAP_SAMPLES,
                  "Events lost: at least %" PRIu64
                  ". With a sampled heap the program never waits for Cairn, so any figure "
                  "may be too high or too low. A larger --sample-bytes loses fewer.",
                  profile->lost_events);
    else if (profile->lost_events)
        notes_add(&notes, NOTE_LOST_EVENTS,
                  "Events lost: at least %" PRIu64 ". Any figure may be too high or "
                  "too low; record again for exact ones.",
                  profile->lost_events);
    bool of_threads = metric_is_sampled(query->metric.name);
    if (profile->lost_samples && (of_threads || !query->options.metric))
        notes_add(&notes, NOTE_LOST_CPU_SAMPLES,
                  "CPU samples lost: %" PRIu64
                  ". Shares of CPU time may be skewed. A lower --hz loses fewer. So does a higher "
                  "`ulimit -l`, which bounds an ordinary user's buffers.",
                  profile->lost_samples);
    if (query->options.mine.only && !query->mine.frames)
        notes_add(&notes, NOTE_SELECTION,
                  "No code of your own was found, so all code is shown. --mine-in REGEX says which "
                  "source files, modules or functions are yours.");
    notes_add_for_metric(&notes, query, NULL);
    note_python(&notes, query);
    return notes;
}
