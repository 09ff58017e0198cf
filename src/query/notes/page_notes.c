/* What "resident", "pinned" and "rss" leave out. */
#include "query/notes/notes.h"

#include "base/listing.h"
#include "query/select/moment.h"

#include <inttypes.h>

#define NEAR_SHARE 0.85

static void note_uncounted(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *peak = metric_find_per_process(profile, NULL, METRIC_PEAK);
    int64_t *peaks = rows_sum_by_process(profile, peak ? peak->values : NULL);
    struct listing uncounted = {0}, folded = {0}, early = {0};
    struct map names = {0};
    double least_share = 1;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (!query->process_selected[i] || !peaks[i])
            continue;
        const struct profile_account *account = moment_find_account(query, query->metric.name, i);
        double share = account && account->moment == PAGES_AT_PEAK && process->max_rss_bytes
                           ? (double)account->breakdown.rss / (double)process->max_rss_bytes
                           : 1;
        uint32_t kind = !account                                      ? 0
                        : share < NEAR_SHARE                          ? 1
                        : process->count > 1 && profile->points.count ? 2
                                                                      : 3;
        least_share = share < least_share ? share : least_share;
        if (kind < 3 && !map_get(&names, map_pair(process->name, kind))) {
            map_put(&names, map_pair(process->name, kind), true);
            listing_add((struct listing *[]){&uncounted, &early, &folded}[kind],
                        profile_text(profile, process->name));
        }
    }
    if (uncounted.length)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "'%s' leaves out the processes whose pages were not counted then: %s. --holders "
                  "counts them whatever that costs.",
                  query->metric.name, listing_finish(&uncounted));
    if (early.length)
        notes_add(notes, NOTE_UNSCANNED_PART,
                  "The pages of %s were counted at as little as %.0f%% of the max RSS. --holders "
                  "counts them nearer to it.",
                  listing_finish(&early), 100 * least_share);
    if (folded.length)
        notes_add(notes, NOTE_UNSCANNED_PART, "Of the many runs of %s, '%s' has only the largest.",
                  listing_finish(&folded), query->metric.name);
    map_free(&names);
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
