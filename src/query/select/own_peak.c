/* web/data/own_peak.js does the same. */
#include "query/select/own_peak.h"

#include "base/memory.h"
#include "query/select/span.h"

#include <sys/param.h>

/* What some rows did between a point that has the heap and the one before. */
struct flow {
    int64_t growth, allocated;
};

/* The selected rows, and the others. */
struct flows {
    struct flow own, rest;
};

struct search {
    const struct query *query;
    const struct metric *metric;
    const struct profile_column *live, *bytes;
    bool knows_tops; /* the points' highest heap is the exact sum of these rows */
    struct own_peak peak;
    /* The best instant has what was live at `base`, and unless that is the same point, all that was
     * allocated up to `until`. */
    uint32_t base, until;
};

static bool is_own(const struct search *search, size_t row)
{
    uint32_t image = search->metric->own_instant;
    return search->query->row_selected[row] &&
           (image == PROFILE_NONE || row_process(search->query->profile, row) == image);
}

static const struct profile_column *find_history(const struct query *query, const char *name)
{
    const struct profile_column *column = query_column(query, name);
    return column && column->history && query->profile->points.count ? column : NULL;
}

static struct stretch stretch_of(const struct query *query)
{
    return query->span.kind == SPAN_RUN
               ? (struct stretch){POINT_START, (uint32_t)query->profile->points.count - 1}
               : query->span.heap;
}

/* By point. */
static struct flows *sum_flows(const struct search *search)
{
    const struct profile *profile = search->query->profile;
    struct flows *flows = xcalloc(profile->points.count, sizeof *flows);
    for (size_t i = 0; i < profile->changes.count; i++) {
        struct profile_change change = profile->changes.items[i];
        struct flows *both = &flows[change.point];
        struct flow *flow = is_own(search, change.row) ? &both->own : &both->rest;
        flow->growth += search->live->changes[i];
        flow->allocated += search->bytes->changes[i];
    }
    return flows;
}

static void offer(struct search *search, int64_t total, uint32_t base, uint32_t until,
                  uint32_t when)
{
    search->peak.least = MAX(search->peak.least, total);
    if (total <= search->peak.total)
        return;
    search->peak.total = total;
    search->peak.time_ns = point_time(search->query->profile, when);
    search->base = base;
    search->until = until;
}

/* `own` and `rest` were live at `before`. */
static void bound_step(struct search *search, uint32_t before, uint32_t point, __int128_t own,
                       __int128_t rest, struct flows flows)
{
    const struct profile_point *points = search->query->profile->points.items;
    __int128_t most = own + MAX(flows.own.allocated, flows.own.growth);
    if (search->knows_tops) {
        uint32_t top = before + 1;
        for (uint32_t i = top; i <= point; i++)
            top = points[i].heap_bytes > points[top].heap_bytes ? i : top;
        __int128_t heap = points[top].heap_bytes;
        __int128_t added = MAX(flows.rest.allocated, flows.rest.growth);
        __int128_t least = MIN(heap - rest - added, most);
        /* Then the selection freed nothing until it had allocated all. */
        if (least == most && most > own + MAX(flows.own.growth, 0))
            offer(search, (int64_t)most, before, point, top);
        search->peak.least = (int64_t)MAX(search->peak.least, least);
        most = MIN(most, heap - MAX(rest + flows.rest.growth - added, 0));
    }
    search->peak.most = (int64_t)MAX(search->peak.most, MIN(most, INT64_MAX));
}

static void walk_points(struct search *search)
{
    const struct profile *profile = search->query->profile;
    struct stretch stretch = stretch_of(search->query);
    struct flows *flows = sum_flows(search);
    int64_t own = 0, rest = 0;
    for (uint32_t point = 0, before = POINT_START; point < stretch.to + 1; point++) {
        if (!(profile->points.items[point].flags & POINT_HAS_HEAP))
            continue;
        if (stretch_contains(stretch, point))
            bound_step(search, before, point, own, rest, flows[point]);
        own += flows[point].own.growth;
        rest += flows[point].rest.growth;
        if (point + 1 >= stretch.from + 1)
            offer(search, own, point, point, point);
        before = point;
    }
    free(flows);
}

static int64_t *take_values(const struct search *search)
{
    const struct profile *profile = search->query->profile;
    int64_t *values = history_at(profile, search->live, search->base);
    for (size_t i = 0; search->until != search->base && i < profile->changes.count; i++)
        if (profile->changes.items[i].point == search->until)
            values[profile->changes.items[i].row] += search->bytes->changes[i];
    for (size_t row = 0; row < profile->rows.count; row++)
        values[row] = is_own(search, row) ? values[row] : 0;
    return values;
}

struct own_peak own_peak_find(const struct query *query, const struct metric *metric)
{
    const struct profile *profile = query->profile;
    bool is_exact = !metric->is_estimated && !is_later_interval(profile);
    struct search search = {query,
                            metric,
                            find_history(query, METRIC_LIVE),
                            find_history(query, METRIC_BYTES),
                            .knows_tops = is_exact && !query->options.pool,
                            .peak = {.least = metric->total, .total = metric->total}};
    /* The history of a group of images is their sum, while its peak is the highest one's. */
    bool is_group = metric->own_instant != PROFILE_NONE &&
                    profile->processes.items[metric->own_instant].count > 1;
    if (metric->id != METRIC_ID_PEAK || query->span.at_peak || !search.live || !search.bytes ||
        is_group)
        return (struct own_peak){0};
    walk_points(&search);
    search.peak.most = MAX(is_exact ? search.peak.most : metric->whole, search.peak.least);
    if (search.peak.total > metric->total)
        search.peak.values = take_values(&search);
    return search.peak;
}

void own_peak_raise_processes(const struct query *query, int64_t *peaks)
{
    const struct profile *profile = query->profile;
    const struct profile_column *live = find_history(query, METRIC_LIVE);
    if (!live || query->span.at_peak)
        return;
    uint32_t *groups = xcalloc(profile->rows.count, sizeof *groups);
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t process = row_process(profile, row);
        bool counts = query->row_selected[row] && profile->processes.items[process].count == 1;
        groups[row] = counts ? process : PROFILE_NONE;
    }
    struct stretch stretch = stretch_of(query);
    struct history_walk walk = history_walk_begin(profile, live, groups, profile->processes.count);
    for (uint32_t point = stretch.from; point + 1 <= stretch.to + 1; point++) {
        history_walk_to(&walk, point);
        VEC_EACH (process, walk.changed)
            peaks[*process] = MAX(peaks[*process], walk.sums[*process]);
    }
    history_walk_free(&walk);
    free(groups);
}
