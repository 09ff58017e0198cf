#include "query/notes.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/listing.h"
#include "query/span.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Missing names are worth a note from this share of the cost. */
#define NOTABLE_SHARE 0.05
/* Some samples always land where no walk can start, so less than this is no news. */
#define NOTABLE_TRUNCATED_SAMPLES 0.01
#define NOTABLE_TIMELESS_SHARE 0.01

static bool recorder_mentions(const struct profile *profile, const char *name)
{
    VEC_EACH (warning, profile->warnings)
        if (profile_gaps_of(profile, *warning) & GAP_HEAP &&
            text_mentions(profile_text(profile, *warning), name))
            return true;
    return false;
}

/* The recorder explains an unseen heap where it knows the reason. */
static void note_unseen_heaps(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    struct listing names = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        const char *name = profile_text(profile, process->name);
        if (query->process_selected[i] && !process->allocator && !recorder_mentions(profile, name))
            listing_add(&names, name);
    }
    if (names.length)
        VEC_PUSH(notes->texts,
                 xasprintf("The heap of %s was not seen, and is missing from these figures.",
                           listing_finish(&names)));
}

static void note_highest_stored(struct notes *notes, const struct query *query)
{
    const struct metric *metric = &query->metric;
    int64_t highest = strcmp(metric->name, METRIC_PEAK) == 0 ? span_highest_heap(query) : 0;
    if (!metric->instant.highest_stored || (highest && highest <= metric->total))
        return;
    char *between = highest ? xasprintf("the heap reached %" PRId64 " bytes", highest)
                            : xstrdup("it may have been higher");
    VEC_PUSH(notes->texts, xasprintf("'%s' is the highest of the instants stored in this part of "
                                     "the run; between two of them %s.",
                                     metric->name, between));
    free(between);
}

static void note_instant(struct notes *notes, const struct query *query)
{
    const struct metric *metric = &query->metric;
    const struct query_options *options = &query->options;
    if (!metric->at_instant || !query_is_filtered(query))
        return;
    if (metric->own_instant == PROFILE_NONE) {
        VEC_PUSH(
            notes->texts,
            xasprintf("'%s' is what this selection held when %s total was "
                      "highest; its own highest may be more.%s",
                      metric->name,
                      query->span.kind == SPAN_RANGE ? "the range's" : "the whole run's",
                      options->process ? " Give --process one PID for that process's own." : ""));
        return;
    }
    const struct profile_process *process = &query->profile->processes.items[metric->own_instant];
    const char *name = profile_text(query->profile, process->name);
    if (process->count > 1)
        VEC_PUSH(notes->texts, xasprintf("'%s' is that of the highest of %" PRIu64 " runs of %s.",
                                         metric->name, process->count, name));
    if (options->thread || options->focus || options->ignore)
        VEC_PUSH(notes->texts, xasprintf("'%s' is what this selection held when the total of %s "
                                         "was highest; its own highest may be more.",
                                         metric->name, name));
}

static char *describe_share(int64_t part, const struct metric *metric)
{
    double percent = 100 * share_of(part, metric->total);
    return percent < 0.1 ? xasprintf("Under 0.1%% of '%s'", metric->name)
                         : xasprintf("%.1f%% of '%s'", percent, metric->name);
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
        VEC_PUSH(notes->texts,
                 xasprintf("%s in the whole run has no known time, and counts in no part of it.",
                           share));
        free(share);
    }
    metric_free(&whole);
    free(timed);
}

static bool note_truncated_share(struct notes *notes, const struct query *query,
                                 const struct metric *metric)
{
    int64_t sum = 0;
    for (size_t row = 0; row < query->profile->rows.count; row++)
        if (query->row_truncated[row])
            sum += metric->values[row];
    bool sampled = metric_is_sampled(metric->name);
    if (!sum || (sampled && share_of(sum, metric->total) < NOTABLE_TRUNCATED_SAMPLES))
        return false;
    const char *cause = "code there may need -fasynchronous-unwind-tables";
    if (query->profile->imported)
        cause = "the tool that made the file kept no more";
    else if (sampled && query->profile->cpu_source == PROFILE_CPU_TIMER)
        cause = "usually in JIT code without frame pointers";
    else if (sampled)
        cause = "usually in a stack deeper than the kernel's 64 KiB copy, or in JIT code without "
                "frame pointers";
    char *share = describe_share(sum, metric);
    VEC_PUSH(notes->texts,
             xasprintf("%s is in stacks marked " PROFILE_TRUNCATED
                       ", whose outer callers are missing; totals are unaffected. 'cairn tree "
                       "--metric %s --focus truncated' shows where they stop: %s.",
                       share, metric->name, cause));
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

/* By module, the cost of the places that have no symbol. Labels, in brackets, need none. */
static int64_t *sum_nameless(const struct query *query)
{
    const struct profile *profile = query->profile;
    int64_t *sums = xcalloc(profile->modules.count, sizeof *sums);
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct call site = query->metric.values[row] ? row_site(query, row) : (struct call){0};
        if (!site.stack)
            continue;
        uint32_t module = stack_location(profile, site.stack)->module;
        uint32_t function = profile->frames.items[site.frame].function;
        if (module != PROFILE_NONE && !profile->functions.items[function].linkage_name &&
            *call_name(profile, site) != '[')
            sums[module] += query->metric.values[row];
    }
    return sums;
}

/* A second metric joins the note of the first, if that is about the same files. */
static void note_stripped(struct notes *notes, const struct query *query, const char *share,
                          const char *files)
{
    char *fact = xasprintf(" in code without symbols, in %s.", files);
    char **first = notes->on_symbols ? &notes->texts.items[notes->on_symbols - 1] : NULL;
    const char *rest = first ? strstr(*first, fact) : NULL;
    const char *advice =
        query->profile->imported
            ? ""
            : " For names, add -g or debug symbols, or set DEBUGINFOD_URLS, and record again.";
    if (rest) {
        char *both = xasprintf("%.*s and %c%s are%s", (int)(rest - *first - (int)strlen(" is")),
                               *first, tolower(*share), share + 1, rest);
        free(*first);
        *first = both;
        notes->on_symbols = 0;
    } else {
        notes->on_symbols =
            1 + VEC_PUSH(notes->texts, xasprintf("%s is%s%s", share, fact, first ? "" : advice));
    }
    free(fact);
}

static void note_missing_symbols(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    int64_t *sums = sum_nameless(query), stripped_sum = 0;
    struct listing stripped = {0};
    for (size_t i = 0; i < profile->modules.count; i++) {
        if (share_of(sums[i], query->metric.total) < NOTABLE_SHARE)
            continue;
        const char *path = profile_text(profile, profile->modules.items[i].path);
        if (profile->modules.items[i].symbols != PROFILE_SYMBOLS_NONE) {
            listing_add(&stripped, basename(path));
            stripped_sum += sums[i];
            continue;
        }
        char *share = describe_share(sums[i], &query->metric);
        VEC_PUSH(notes->texts,
                 xasprintf("%s is in %s, whose symbols could not be read.%s", share, path,
                           profile->imported
                               ? ""
                               : " Keep that file readable and unchanged while recording."));
        free(share);
    }
    if (stripped_sum) {
        char *share = describe_share(stripped_sum, &query->metric);
        note_stripped(notes, query, share, listing_finish(&stripped));
        free(share);
    }
    free(sums);
}

static void note_estimates(struct notes *notes, const struct query *query)
{
    if (!query->metric.is_estimated)
        return;
    const struct profile *profile = query->profile;
    double gap_mib = (double)profile->sample_bytes / (1 << 20);
    bool has_peak = strcmp(query->metric.name, METRIC_PEAK) == 0;
    VEC_PUSH(
        notes->texts,
        xasprintf(
            "The heap was sampled (%" PRIu64 " sample%s), so its figures are estimates; ranges "
            "hold the exact figure 19 times in 20. "
            "A figure of %.3g MiB is within 10%% and one of %.3g MiB within 50%%, or closer where "
            "blocks are large.%s",
            profile->heap_samples, profile->heap_samples == 1 ? "" : "s", 430 * gap_mib,
            25 * gap_mib,
            has_peak ? " The peak is the highest of many estimates, so it tends to be too high."
                     : ""));
}

void notes_add_for_metric(struct notes *notes, const struct query *query)
{
    note_estimates(notes, query);
    note_highest_stored(notes, query);
    note_instant(notes, query);
    note_timeless_share(notes, query);
    if (strcmp(query->metric.name, METRIC_FAULTS) == 0)
        VEC_PUSH(notes->texts, xstrdup("Page faults are sampled, so each stack's is an estimate."));
    note_truncated_stacks(notes, query);
    note_missing_symbols(notes, query);
}

struct notes notes_collect(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct notes notes = {0};
    VEC_EACH (warning, profile->warnings)
        VEC_PUSH(notes.texts, xstrdup(profile_text(profile, *warning)));
    if (profile->lost_events && profile->sample_bytes)
        VEC_PUSH(notes.texts,
                 xasprintf("Events lost: %" PRIu64
                           ". With a sampled heap the program never waits for Cairn, so any figure "
                           "may be too high or too low. A larger --sample-bytes loses fewer.",
                           profile->lost_events));
    else if (profile->lost_events)
        VEC_PUSH(notes.texts, xasprintf("Events lost: %" PRIu64 ". Any figure may be too high or "
                                        "too low; record again for exact ones.",
                                        profile->lost_events));
    bool sampled = metric_is_sampled(query->metric.name);
    if (profile->lost_samples && (sampled || !query->options.metric))
        VEC_PUSH(notes.texts,
                 xasprintf("CPU samples lost: %" PRIu64
                           ". Shares of CPU time may be skewed; a lower --hz loses fewer.",
                           profile->lost_samples));
    if (query_is_of_memory(query, query->metric.name))
        note_unseen_heaps(&notes, query);
    notes_add_for_metric(&notes, query);
    return notes;
}

void notes_free(struct notes *notes)
{
    VEC_EACH (text, notes->texts)
        free(*text);
    VEC_FREE(notes->texts);
}
