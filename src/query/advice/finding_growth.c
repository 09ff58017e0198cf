/* Lines whose memory rises through the run, or through the later part of a long one, and is never
 * given back. */
#include "base/memory.h"
#include "query/advice/finding_rules.h"
#include "query/select/history.h"

#include <math.h>
#include <sys/param.h>

/* What is judged is cut into slices of equal time. The first is left to starting up, and the last
 * to shutting down. */
enum { SLICES = 10, JUDGED = SLICES - 2, MIN_RISING = JUDGED - 1 };

#define MIN_DURATION_NS 300000000
#define MIN_GAIN (MIB / 4)
/* Of the most memory that the run had. A short one says little about where a trickle would end. */
#define MIN_SHARE 0.005
#define MIN_SHARE_IF_SHORT 0.05
#define SHORT_NS 10000000000
/* A slice rises if it gains this much of the mean, and none may gain more than the most. */
#define LEAST_OF_MEAN 0.3
#define MOST_OF_MEAN 3
/* A service may warm up for long, or start to leak late. So in a run this long, the last half is
 * judged too, and then the last quarter. The timeline is too coarse for less. */
#define LONG_NS 60000000000
enum { WINDOWS = 3 };
/* With a sampled heap, a gain must be this many standard deviations. */
#define MIN_DEVIATIONS 4

/* The stored instants at which the slices end, but for the last. False if they are too few. */
static bool choose_points(const struct profile *profile, uint64_t window_ns,
                          uint32_t points[JUDGED + 1])
{
    uint32_t next = 0, chosen = POINT_START;
    for (size_t i = 0; i <= JUDGED; i++) {
        uint64_t end_ns = profile->duration_ns - window_ns + window_ns / SLICES * (i + 1);
        for (; next < profile->points.count && point_time(profile, next) <= end_ns; next++)
            if (profile->points.items[next].flags & POINT_HAS_HEAP)
                chosen = next;
        points[i] = chosen;
    }
    return point_time(profile, points[JUDGED]) > point_time(profile, points[0]);
}

static bool is_steady(const int64_t levels[JUDGED + 1])
{
    double mean = (double)(levels[JUDGED] - levels[0]) / JUDGED;
    size_t rising = 0;
    for (size_t i = 0; i < JUDGED; i++) {
        double gain = (double)(levels[i + 1] - levels[i]);
        if (gain > MOST_OF_MEAN * mean || gain < -LEAST_OF_MEAN * mean)
            return false;
        rising += gain >= LEAST_OF_MEAN * mean;
    }
    return rising >= MIN_RISING;
}

/* By row, what is held at the end of its process, or now if that still runs. */
static int64_t *sum_held(const struct query *query)
{
    struct metric leaked = query_metric(query, METRIC_LEAKED);
    struct metric live = query_metric(query, METRIC_LIVE);
    int64_t *held = xcalloc(query->profile->rows.count, sizeof *held);
    for (size_t row = 0; row < query->profile->rows.count; row++)
        held[row] = MAX(leaked.values[row], live.values[row]);
    metric_free(&live);
    metric_free(&leaked);
    return held;
}

/* By line and slice, the bytes held. Lines that `held` lacks are left out. */
static int64_t *trace_levels(struct finding_search *search, const struct profile_column *live,
                             const uint32_t points[JUDGED + 1], const line_sums *held)
{
    const struct query *query = search->query;
    const struct profile *profile = query->profile;
    int64_t *levels = xcalloc(held->count * (JUDGED + 1), sizeof *levels);
    uint32_t row = PROFILE_NONE, line = 0;
    for (size_t i = 0; i < profile->changes.count; i++) {
        const struct profile_change *change = &profile->changes.items[i];
        if (!live->changes[i] || !query->row_selected[change->row])
            continue;
        if (change->row != row)
            line = places_of_row(&search->lines, query, row = change->row);
        if (sum_at(held, line) < MIN_GAIN)
            continue;
        for (size_t slice = 0; slice <= JUDGED; slice++)
            if (change->point + 1 <= points[slice] + 1)
                levels[(size_t)line * (JUDGED + 1) + slice] += live->changes[i];
    }
    return levels;
}

static int64_t find_most_memory(const struct query *query)
{
    int64_t most = query_total(query, METRIC_PEAK);
    for (size_t i = 0; i < query->profile->processes.count; i++)
        if (query->process_selected[i])
            most = MAX(most, (int64_t)query->profile->processes.items[i].max_rss_bytes);
    return most;
}

/* The variance of an estimate is at most its bytes times the mean gap between samples. Blocks that
 * are there at both ends only make the difference's less. */
static bool is_beyond_chance(const struct profile *profile, int64_t first, int64_t last)
{
    return (double)(last - first) >= MIN_DEVIATIONS * sqrt(fabs((double)first + (double)last) *
                                                           (double)profile->sample_bytes);
}

void report_growth(struct finding_search *search, size_t line, int64_t gain, uint64_t ns,
                   int64_t held)
{
    finding_report(
        search, line,
        (struct finding){.kind = FINDING_GROWTH,
                         .bytes = gain,
                         .whole = held,
                         .ns = ns,
                         /* Left running, it would outgrow everything else. */
                         .weight = 0.5 + share_of(gain, find_most_memory(search->query))});
}

/* Lines that it reports are taken out of `held`. */
static void judge_window(struct finding_search *search, const struct profile_column *live,
                         uint64_t window_ns, int64_t least, line_sums *held)
{
    const struct profile *profile = search->query->profile;
    uint32_t points[JUDGED + 1];
    bool any = false;
    VEC_EACH (bytes, *held)
        any |= *bytes >= least;
    if (!any || !choose_points(profile, window_ns, points))
        return;
    int64_t *all_levels = trace_levels(search, live, points, held);
    for (size_t line = 0; line < held->count; line++) {
        const int64_t *levels = &all_levels[line * (JUDGED + 1)];
        int64_t gain = levels[JUDGED] - levels[0];
        if (gain < least || !is_steady(levels) ||
            held->items[line] < levels[JUDGED] - gain / JUDGED ||
            !is_beyond_chance(profile, levels[0], levels[JUDGED]))
            continue;
        report_growth(search, line, gain,
                      point_time(profile, points[JUDGED]) - point_time(profile, points[0]),
                      held->items[line]);
        held->items[line] = 0;
    }
    free(all_levels);
}

void find_growth(struct finding_search *search)
{
    const struct profile *profile = search->query->profile;
    const struct profile_column *live = profile_find_column(profile, METRIC_LIVE);
    if (!live || live->history != HISTORY_LEVEL || profile->duration_ns < MIN_DURATION_NS)
        return;
    int64_t *by_row = sum_held(search->query);
    double share = profile->duration_ns < SHORT_NS ? MIN_SHARE_IF_SHORT : MIN_SHARE;
    int64_t least = MAX(MIN_GAIN, (int64_t)(share * (double)find_most_memory(search->query)));
    line_sums held = finding_sum(search, by_row, by_row);
    for (int halvings = 0; halvings < (profile->duration_ns < LONG_NS ? 1 : WINDOWS); halvings++)
        judge_window(search, live, profile->duration_ns >> halvings, least, &held);
    VEC_FREE(held);
    free(by_row);
}
