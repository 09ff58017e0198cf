#include "query/notes/notes.h"

#include "base/listing.h"
#include "query/select/scan_totals.h"
#include "query/select/span.h"

#include <inttypes.h>
#include <string.h>

/* A figure that is too high still proves a budget, unless it is the base that sets the limit. */
static uint32_t find_harmful_gaps(const struct query *query, bool is_base)
{
    uint32_t gaps = query->options.pool ? GAP_POOLS : column_gap(query->metric.name);
    if (gaps == GAP_HEAP && is_base)
        gaps |= GAP_HEAP_TOO_HIGH;
    if (metric_table[query->metric.id].is_optional)
        gaps |= GAP_OTHER_METRICS;
    if (metric_is_sampled(query->metric.name) && (query->options.focus || query->options.ignore))
        gaps |= GAP_CPU_STACKS;
    return gaps;
}

void note_unscanned(struct notes *notes, const struct query *query)
{
    int64_t bytes =
        metric_table[query->metric.id].family == FAMILY_SCAN ? scan_totals_of(query).unscanned : 0;
    if (bytes)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "Some processes were not scanned, so %" PRIu64 " bytes are neither lost nor "
                  "reachable. --holders and --scan on scan every process that exits.",
                  bytes);
}

static void note_coverage(struct notes *notes, const struct query *query, uint32_t harmful)
{
    const struct profile *profile = query->profile;
    const char *metric = query->metric.name;
    VEC_EACH (note, profile->notes)
        if (note->gaps & harmful)
            notes_add_copy(notes, note, "");
    struct listing unseen = {0};
    for (size_t i = 0; harmful & GAP_HOOKS && i < profile->processes.count; i++)
        if (query->process_selected[i] && !profile->processes.items[i].allocator)
            listing_add(&unseen, profile_text(profile, profile->processes.items[i].name));
    if (unseen.length && !notes->count)
        notes_add(notes, NOTE_BUDGET, "The heap of %s was not seen.", listing_finish(&unseen));
    struct notes bypasses = bypass_notes_collect(query);
    VEC_EACH (note, bypasses)
        if (note->gaps & harmful)
            notes_add_copy(notes, note, "");
    notes_free(&bypasses);
    if (query->metric.is_estimated)
        notes_add(notes, NOTE_BUDGET, "The heap was sampled, so its figures are estimates.");
    if (profile->lost_events && harmful & (GAP_HOOKS | GAP_CALLS))
        notes_add(notes, NOTE_BUDGET, "Events lost: at least %" PRIu64 ".", profile->lost_events);
    /* All CPU time is counted by clocks; samples only divide it. */
    bool by_clock =
        query->metric.id == METRIC_ID_CPU && !query->options.focus && !query->options.ignore;
    if (profile->lost_samples && metric_is_sampled(metric) && !by_clock)
        notes_add(notes, NOTE_BUDGET, "CPU samples lost: %" PRIu64 ".", profile->lost_samples);
}

static void note_ending(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    /* These ask about a time that the profile covers. */
    if (query->metric.id == METRIC_ID_LIVE || query->options.at || query->options.to ||
        (metric_table[query->metric.id].family == FAMILY_PAGES &&
         profile->ending == PROFILE_ENDING_RUNNING))
        return;
    struct listing running = {0};
    for (size_t i = 0; i < profile->processes.count; i++)
        if (query->process_selected[i] &&
            profile->processes.items[i].ending == PROFILE_ENDING_RUNNING)
            listing_add(&running, profile_text(profile, profile->processes.items[i].name));
    if (running.length)
        notes_add(notes, NOTE_BUDGET, "The run had not ended: %s still ran.",
                  listing_finish(&running));
    else if (profile->ending == PROFILE_ENDING_RUNNING && !query->options.process)
        notes_add(notes, NOTE_BUDGET, "The run had not ended.");
    if (profile->ending == PROFILE_ENDING_SIGNAL)
        notes_add(notes, NOTE_BUDGET,
                  "The program was killed by signal %u, perhaps before it had done its work.",
                  profile->status);
}

static void note_instant(struct notes *notes, const struct query *query)
{
    const struct metric *metric = &query->metric;
    const struct query_options *options = &query->options;
    if (!metric->at_instant || options->at || metric_is_peak_of_rest(query))
        return;
    bool picks_processes = options->process && metric->own_instant == PROFILE_NONE &&
                           memchr(query->process_selected, true, query->profile->processes.count);
    if (picks_processes || options->thread || options->focus || options->ignore)
        notes_add(notes, NOTE_BUDGET,
                  "This is what the selection held at the highest total, and its own highest "
                  "may be more. Only a run and a single process have an exact one.");
    else if (metric->instant.highest_stored &&
             !(metric->id == METRIC_ID_PEAK && span_highest_heap(query)))
        notes_add(notes, NOTE_BUDGET,
                  "The highest point may lie between the instants that the profile keeps.");
}

void gap_notes_add(struct notes *notes, const struct query *query, bool is_base)
{
    struct notes own = {0};
    note_coverage(&own, query, find_harmful_gaps(query, is_base));
    note_unscanned(&own, query);
    note_missing_pages(&own, query);
    note_ending(&own, query);
    note_instant(&own, query);
    VEC_EACH (note, own)
        notes_add_copy(notes, note, is_base ? "In the base: " : "");
    notes_free(&own);
}
