/* What "resident", "pinned" and "rss" leave out. */
#include "query/notes/notes.h"

#include "base/listing.h"
#include "query/select/moment.h"

#include <inttypes.h>

#define NEAR_SHARE 0.85
#define SLACK_BYTES (1 << 20)

enum shortfall { UNCOUNTED, NOT_NEAR_PEAK, ONLY_LARGEST, SHORTFALLS };

/* SHORTFALLS for none. */
static enum shortfall find_shortfall(const struct query *query, uint32_t index, int64_t heap_peak)
{
    const struct profile_process *process = &query->profile->processes.items[index];
    const struct profile_account *account = moment_find_account(query, query->metric.name, index);
    if (!account)
        return UNCOUNTED;
    bool is_now = account->moment == PAGES_AT_END && process->ending == PROFILE_ENDING_RUNNING;
    bool stands_in = account->moment != PAGES_AT_PEAK && !is_now && !query->options.at &&
                     query->metric.id == METRIC_ID_RESIDENT;
    if ((account->moment == PAGES_AT_PEAK || stands_in) &&
        (double)(account->breakdown.rss + SLACK_BYTES) <
            NEAR_SHARE * (double)process->max_rss_bytes)
        return NOT_NEAR_PEAK;
    if (stands_in &&
        (double)(account->breakdown.heap_asked + SLACK_BYTES) < NEAR_SHARE * (double)heap_peak)
        return NOT_NEAR_PEAK;
    return process->count > 1 && query->profile->points.count ? ONLY_LARGEST : SHORTFALLS;
}

static void note_uncounted(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *peak = metric_find_per_process(profile, NULL, METRIC_PEAK);
    int64_t *peaks = rows_sum_by_process(profile, peak ? peak->values : NULL);
    struct listing names[SHORTFALLS] = {0};
    struct map listed = {0};
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        string_id name = profile->processes.items[i].name;
        enum shortfall shortfall = query->process_selected[i] && peaks[i]
                                       ? find_shortfall(query, i, peaks[i])
                                       : SHORTFALLS;
        if (shortfall < SHORTFALLS && !map_get(&listed, map_pair(name, shortfall))) {
            map_put(&listed, map_pair(name, shortfall), true);
            listing_add(&names[shortfall], profile_text(profile, name));
        }
    }
    if (names[UNCOUNTED].length)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "'%s' leaves out the processes whose pages were not counted then: %s. --holders "
                  "counts them whatever that costs.",
                  query->metric.name, listing_finish(&names[UNCOUNTED]));
    if (names[NOT_NEAR_PEAK].length)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "No count of pages came near the peak of %s. --holders counts them there, "
                  "whatever that costs.",
                  listing_finish(&names[NOT_NEAR_PEAK]));
    if (names[ONLY_LARGEST].length)
        notes_add(notes, NOTE_UNSCANNED_PART, "Of the many runs of %s, '%s' has only the largest.",
                  listing_finish(&names[ONLY_LARGEST]), query->metric.name);
    map_free(&listed);
    free(peaks);
}

static void note_unread(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    uint64_t count = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (query->process_selected[i] && !process->max_rss_bytes &&
            process->ending != PROFILE_ENDING_EXEC)
            count += process->count;
    }
    if (count)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "'rss' leaves out %" PRIu64 " process%s that ended before Cairn could look.",
                  count, count == 1 ? "" : "es");
}

void note_missing_pages(struct notes *notes, const struct query *query)
{
    if (metric_is_of_pages(query->metric.name))
        note_uncounted(notes, query);
    else if (query->metric.id == METRIC_ID_RSS)
        note_unread(notes, query);
}
