/* Resident memory that the heap does not explain. */
#include "base/memory.h"
#include "query/advice/finding_rules.h"
#include "query/notes/notes.h"
#include "query/select/history.h"
#include "query/totals/processes.h"

#include <sys/param.h>

#define MIN_BYTES (16 * MIB)
#define MIN_SHARE_OF_RSS 0.4
#define MIN_MAPPINGS_PER_MALLOC 3
/* RSS is read every 20 ms, and falls only after the heap does. */
#define MIN_RETAINED_NS 100000000
#define MIN_RETAINED_SHARE_OF_RUN 0.1

bool report_largest(struct finding_search *search, const int64_t *values, struct finding *finding,
                    int64_t *figure)
{
    line_sums sums = finding_sum(search, values, values);
    size_t largest = 0;
    for (size_t line = 0; line < sums.count; line++)
        largest = sums.items[line] > sums.items[largest] ? line : largest;
    *figure = sum_at(&sums, largest);
    if (*figure > 0)
        finding_report(search, largest, *finding);
    VEC_FREE(sums);
    return *figure > 0;
}

/* As report_largest for a metric, at the highest point of the finding's process. */
static void report_in_process(struct finding_search *search, const char *name,
                              struct finding *finding, int64_t *figure)
{
    const struct profile *profile = search->query->profile;
    const struct profile_column *column = metric_find_per_process(profile, NULL, name);
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t row = 0; column && row < profile->rows.count; row++)
        if (&profile->processes.items[row_process(profile, row)] == finding->process)
            values[row] = column->values[row];
    report_largest(search, values, finding, figure);
    free(values);
}

static bool is_large(int64_t bytes, int64_t rss)
{
    return bytes >= MIN_BYTES && share_of(bytes, rss) >= MIN_SHARE_OF_RSS;
}

static void judge_breakdown(struct finding_search *search, const struct process_row *row,
                            int64_t most_rss, bool retains)
{
    if (!row->is_heap_whole) /* the allocator's memory and the mappings may be full of blocks */
        return;
    const struct profile_breakdown *breakdown = &row->process->breakdown;
    int64_t rss = (int64_t)breakdown->rss, kept = (int64_t)breakdown->allocator;
    int64_t mappings = (int64_t)breakdown->mappings,
            in_malloc = (int64_t)(breakdown->heap + breakdown->inherited) + kept;
    struct finding finding = {.process = row->process, .whole = rss, .ns = breakdown->time_ns};
    /* What the heap's own peak explains may have been freed just before the breakdown was taken. */
    if (!retains && is_large(MIN(kept, in_malloc - row->peak_bytes), rss)) {
        finding.kind = FINDING_OVERHEAD;
        finding.bytes = kept;
        finding.heap = (int64_t)breakdown->heap;
        finding.weight = share_of(kept, most_rss);
        report_in_process(search, METRIC_PEAK, &finding, &finding.count);
    }
    if (is_large(mappings, rss) && mappings / MIN_MAPPINGS_PER_MALLOC >= in_malloc) {
        finding.kind = FINDING_MAPPINGS;
        finding.heap = in_malloc;
        finding.weight = share_of(mappings, most_rss) / 2; /* it explains, and blames nothing */
        report_in_process(search, METRIC_MAPPED, &finding, &finding.bytes);
    }
}

/* The least that the allocator can have kept in a point's stretch: what is left of the RSS when
 * every other part is as large as it was at the processes' highest. */
static int64_t kept_at(const struct profile *profile, const struct profile_point *point)
{
    double others = (double)point->heap_bytes + (double)point->mapped_bytes;
    VEC_EACH (process, profile->processes) {
        const struct profile_breakdown *breakdown = &process->breakdown;
        uint64_t own = breakdown->heap + breakdown->allocator + breakdown->mappings;
        bool has_ended = process->ending != PROFILE_ENDING_RUNNING &&
                         process->end_ns + MIN_RETAINED_NS < point->time_ns;
        if (process->start_ns <= point->time_ns && !has_ended)
            others += (double)process->count *
                      (double)(MAX(breakdown->rss, process->max_rss_bytes) - own);
    }
    return (int64_t)MAX(0, (double)point->rss_bytes - others);
}

/* The last point with the rows' levels in the longest time after the peak for which the heap was
 * at most a quarter of that and the allocator kept much. PROFILE_NONE if that time is short. */
static uint32_t find_retaining_point(const struct profile *profile, int64_t peak)
{
    uint32_t best = PROFILE_NONE;
    uint64_t since_ns = 0;
    uint64_t least =
        MAX(MIN_RETAINED_NS, (uint64_t)(MIN_RETAINED_SHARE_OF_RUN * (double)profile->duration_ns));
    uint64_t longest = least;
    /* The blocks of a process that ends leave the heap before its RSS is known to have gone. */
    uint64_t end_ns =
        profile->peak_stack ? profile->processes.items[profile->peak_process].end_ns : UINT64_MAX;
    for (uint32_t i = 0; i + 1 < profile->points.count && profile->points.items[i].time_ns < end_ns;
         i++) {
        const struct profile_point *point = &profile->points.items[i];
        if ((int64_t)point->heap_bytes > peak / 2) {
            best = PROFILE_NONE; /* what was kept has been used again */
            longest = least;
        }
        if (point->time_ns <= profile->peak_ns || (int64_t)point->heap_bytes > peak / 4 ||
            (point->rss_bytes && !is_large(kept_at(profile, point), (int64_t)point->rss_bytes))) {
            since_ns = point->time_ns;
        } else if (point->rss_bytes && point->flags & POINT_HAS_HEAP &&
                   point->time_ns - since_ns >= longest) {
            longest = point->time_ns - since_ns;
            best = i;
        }
    }
    return best;
}

static bool has_unseen_heap(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->allocator ? !heap_was_wholly_seen(profile, process) : process->max_rss_bytes)
            return true;
    return false;
}

/* For a heap whose pages were not counted. The timeline's RSS is the whole tree's. */
static bool find_retained(struct finding_search *search)
{
    const struct profile *profile = search->query->profile;
    const struct profile_column *live = profile_find_column(profile, METRIC_LIVE);
    if (search->query->options.process || !live || live->history != HISTORY_LEVEL ||
        has_unseen_heap(profile))
        return false;
    struct metric peak = query_metric(search->query, METRIC_PEAK);
    uint32_t index =
        peak.total >= MIN_BYTES ? find_retaining_point(profile, peak.total) : PROFILE_NONE;
    bool found = false;
    if (index != PROFILE_NONE) {
        const struct profile_point *point = &profile->points.items[index];
        int64_t *freed = history_at(profile, live, index), kept = kept_at(profile, point);
        for (size_t row = 0; row < profile->rows.count; row++)
            freed[row] = MAX(0, peak.values[row] - freed[row]);
        struct finding finding = {.kind = FINDING_RETAINED,
                                  .bytes = kept,
                                  .whole = (int64_t)point->rss_bytes,
                                  .heap = (int64_t)point->heap_bytes,
                                  .ns = point->time_ns,
                                  .weight = share_of(kept, (int64_t)point->rss_bytes)};
        found = report_largest(search, freed, &finding, &finding.count);
        free(freed);
    }
    metric_free(&peak);
    return found;
}

void find_resident_memory(struct finding_search *search)
{
    struct process_list list = processes_list(search->query);
    const struct process_row *chosen[RESIDENT_MAX_SHOWN];
    size_t count = resident_choose(&list, chosen);
    int64_t most_rss = count ? (int64_t)chosen[0]->process->breakdown.rss : 0;
    bool is_counted = false, retains = false;
    for (size_t i = 0; i < count; i++)
        if (chosen[i]->is_heap_whole)
            is_counted |= find_free_pages(search, chosen[i]->process, most_rss, &retains);
    retains |= !is_counted && find_retained(search);
    for (size_t i = 0; i < count; i++)
        judge_breakdown(search, chosen[i], most_rss, retains);
    VEC_FREE(list.rows);
}
