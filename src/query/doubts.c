#include "query/doubts.h"

#include "base/memory.h"
#include "query/listing.h"

#include <inttypes.h>
#include <string.h>

struct doubter {
    struct notes *doubts;
    const struct query *query;
    bool is_base;
};

__attribute__((format(printf, 2, 3))) static void doubt(const struct doubter *doubter,
                                                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    VEC_PUSH(doubter->doubts->texts,
             xasprintf("%s%s", doubter->is_base ? "In the base: " : "", text));
    free(text);
}

/* A figure that is too high still proves a budget, unless it is the base that sets the limit. */
static uint32_t find_harmful_gaps(const struct doubter *doubter)
{
    const struct query *query = doubter->query;
    uint32_t gaps = query->options.pool ? GAP_POOLS : metric_gap(query->metric.name);
    if (gaps == GAP_HEAP && doubter->is_base)
        gaps |= GAP_HEAP_TOO_HIGH;
    if (metric_is_sampled(query->metric.name) && (query->options.focus || query->options.ignore))
        gaps |= GAP_CPU_STACKS;
    return gaps;
}

static void doubt_coverage(const struct doubter *doubter)
{
    const struct query *query = doubter->query;
    const struct profile *profile = query->profile;
    const char *metric = query->metric.name;
    size_t before = doubter->doubts->texts.count;
    uint32_t harmful = find_harmful_gaps(doubter);
    VEC_EACH (warning, profile->warnings)
        if (profile_gaps_of(profile, *warning) & harmful)
            doubt(doubter, "%s", profile_text(profile, *warning));
    struct listing unseen = {0};
    for (size_t i = 0; harmful & GAP_HOOKS && i < profile->processes.count; i++)
        if (query->process_selected[i] && !profile->processes.items[i].allocator)
            listing_add(&unseen, profile_text(profile, profile->processes.items[i].name));
    if (unseen.length && doubter->doubts->texts.count == before)
        doubt(doubter, "The heap of %s was not seen.", listing_finish(&unseen));
    if (query->metric.is_estimated)
        doubt(doubter, "The heap was sampled, so its figures are estimates.");
    if (profile->lost_events && harmful & GAP_HOOKS)
        doubt(doubter, "Events lost: %" PRIu64 ".", profile->lost_events);
    /* All CPU time is counted by clocks; samples only divide it. */
    bool by_clock =
        strcmp(metric, METRIC_CPU) == 0 && !query->options.focus && !query->options.ignore;
    if (profile->lost_samples && metric_is_sampled(metric) && !by_clock)
        doubt(doubter, "CPU samples lost: %" PRIu64 ".", profile->lost_samples);
}

static void doubt_ending(const struct doubter *doubter)
{
    const struct query *query = doubter->query;
    const struct profile *profile = query->profile;
    /* These ask about a time that the profile covers. */
    if (strcmp(query->metric.name, METRIC_LIVE) == 0 || query->options.at || query->options.to)
        return;
    struct listing running = {0};
    for (size_t i = 0; i < profile->processes.count; i++)
        if (query->process_selected[i] &&
            profile->processes.items[i].ending == PROFILE_ENDING_RUNNING)
            listing_add(&running, profile_text(profile, profile->processes.items[i].name));
    if (running.length)
        doubt(doubter, "The run had not ended: %s still ran.", listing_finish(&running));
    else if (profile->ending == PROFILE_ENDING_RUNNING && !query->options.process)
        doubt(doubter, "The run had not ended.");
    if (profile->ending == PROFILE_ENDING_SIGNAL)
        doubt(doubter, "The program was killed by signal %u, perhaps before it had done its work.",
              profile->status);
}

static void doubt_instant(const struct doubter *doubter)
{
    const struct query *query = doubter->query;
    const struct metric *metric = &query->metric;
    const struct query_options *options = &query->options;
    if (!metric->at_instant || options->at)
        return;
    bool picks_processes = options->process && metric->own_instant == PROFILE_NONE &&
                           memchr(query->process_selected, true, query->profile->processes.count);
    if (picks_processes || options->thread || options->focus || options->ignore)
        doubt(doubter, "This is what the selection held at the highest total, and its own highest "
                       "may be more. Only a run and a single process have an exact one.");
    else if (metric->instant.highest_stored)
        doubt(doubter, "The highest point may lie between the instants that the profile keeps.");
}

void doubts_add(struct notes *doubts, const struct query *query, bool is_base)
{
    struct doubter doubter = {doubts, query, is_base};
    doubt_coverage(&doubter);
    doubt_ending(&doubter);
    doubt_instant(&doubter);
}
