#include "query/doubts.h"

#include "base/memory.h"
#include "query/listing.h"
#include "query/merge.h"

#include <inttypes.h>
#include <string.h>

struct doubter {
    struct notes *doubts;
    const struct query *query;
    const char *prefix;
};

__attribute__((format(printf, 2, 3))) static void doubt(const struct doubter *doubter,
                                                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    VEC_PUSH(doubter->doubts->texts, xasprintf("%s%s", doubter->prefix, text));
    free(text);
}

static bool comes_from_hooks(const char *name)
{
    return metric_is_of_heap(metric_base_name(name)) || strcmp(name, METRIC_MAPPED) == 0 ||
           strcmp(name, METRIC_MAPPED_FILES) == 0 || strcmp(name, METRIC_REALLOCS) == 0 ||
           strcmp(name, METRIC_REALLOC_BYTES) == 0;
}

static bool lists_metric(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && strchr(",.", at[strlen(name)]))
            return true;
    return strstr(list, "...");
}

/* A profile keeps its warnings as sentences. These words are in those that admit a gap. */
static bool admits_gap(const char *warning, const char *metric)
{
    static const char *const words[] = {"too low",       "are incomplete", "stopped early",
                                        "not followed",  "was not seen",   "Only the standard",
                                        "could not map", "more warnings"};
    if (strncmp(warning, MERGE_PARTIAL_METRICS, strlen(MERGE_PARTIAL_METRICS)) == 0)
        return lists_metric(warning + strlen(MERGE_PARTIAL_METRICS), metric);
    if (strstr(warning, "may be cut short") || strstr(warning, "some are missing"))
        return true;
    for (size_t i = 0; comes_from_hooks(metric) && i < COUNT_OF(words); i++)
        if (strstr(warning, words[i]))
            return true;
    return metric_is_sampled(metric) && strstr(warning, "CPU time") && strstr(warning, " sampled:");
}

static void doubt_coverage(const struct doubter *doubter)
{
    const struct query *query = doubter->query;
    const struct profile *profile = query->profile;
    const char *metric = query->metric.name;
    size_t before = doubter->doubts->texts.count;
    VEC_EACH (warning, profile->warnings)
        if (admits_gap(profile_text(profile, *warning), metric))
            doubt(doubter, "%s", profile_text(profile, *warning));
    struct listing unseen = {0};
    for (size_t i = 0; comes_from_hooks(metric) && i < profile->processes.count; i++)
        if (query->process_selected[i] && !profile->processes.items[i].allocator)
            listing_add(&unseen, profile_text(profile, profile->processes.items[i].name));
    if (unseen.length && doubter->doubts->texts.count == before)
        doubt(doubter, "The heap of %s was not seen.", listing_finish(&unseen));
    if (query->metric.is_estimated)
        doubt(doubter, "The heap was sampled, so its figures are estimates.");
    if (profile->lost_events && comes_from_hooks(metric))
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

void doubts_add(struct notes *doubts, const struct query *query, const char *prefix)
{
    struct doubter doubter = {doubts, query, prefix};
    doubt_coverage(&doubter);
    doubt_ending(&doubter);
    doubt_instant(&doubter);
}
