#include "query/timeline/levels.h"

#include "base/memory.h"
#include "query/timeline/timeline.h"

#include <sys/param.h>

static bool is_heap_level(const struct metric *metric)
{
    return metric->id == METRIC_ID_PEAK || metric->id == METRIC_ID_LIVE;
}

static void add(struct levels *levels, struct level_instant instant)
{
    if (levels->instants.count)
        instant.position =
            MAX(instant.position, levels->instants.items[levels->instants.count - 1].position);
    VEC_PUSH(levels->instants, instant);
}

static void add_exact(struct levels *levels, const struct metric *rows, uint64_t position)
{
    add(levels, (struct level_instant){position, rows->total, true, .rows = rows});
}

/* When the one process image that the selection has memory in ended; TIME_UNKNOWN if there are
 * several, whose remains were never held together. */
static uint64_t find_only_end(const struct levels *levels)
{
    const struct query *query = levels->query;
    const struct profile *profile = query->profile;
    if (!is_heap_level(&query->metric) || query->span.kind != SPAN_RUN ||
        !query_column(query, METRIC_LIVE))
        return TIME_UNKNOWN;
    const struct profile_column *allocs = query_column(query, METRIC_ALLOCS);
    uint32_t only = PROFILE_NONE;
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!query->row_selected[row] || (allocs && !allocs->values[row]))
            continue;
        if (only != PROFILE_NONE && row_process(profile, row) != only)
            return TIME_UNKNOWN;
        only = row_process(profile, row);
    }
    uint64_t end_ns = only == PROFILE_NONE ? 0 : profile->processes.items[only].end_ns;
    return end_ns ? end_ns : profile->duration_ns;
}

/* The whole tree's mappings were highest in the first stretch that reaches their figure. */
static bool is_peak_due(const struct levels *levels, const struct timeline_point *point)
{
    const struct metric *peak = &levels->peak;
    if (peak->instant.time_ns != TIME_UNKNOWN)
        return point->time_ns >= peak->instant.time_ns;
    return peak->id == METRIC_ID_MAPPED && peak->own_instant == PROFILE_NONE &&
           point->mapped_bytes >= (uint64_t)peak->whole;
}

/* The axis of bytes counts what a process leaves as freed, just after this instant. */
static uint64_t position_of_end(const struct levels *levels, const struct timeline *timeline,
                                uint64_t end_ns)
{
    uint64_t position = timeline_position_of_time(timeline, end_ns);
    bool was_freed =
        levels->unit == TIME_UNIT_BYTES && levels->query->profile->ending != PROFILE_ENDING_RUNNING;
    return was_freed ? position - MIN(position, (uint64_t)levels->left.total) : position;
}

static void add_points(struct levels *levels)
{
    const struct query *query = levels->query;
    const struct profile *profile = query->profile;
    uint32_t *groups = xcalloc(profile->rows.count, sizeof *groups);
    for (size_t row = 0; row < profile->rows.count; row++)
        groups[row] = query->row_selected[row] ? 0 : PROFILE_NONE;
    struct history_walk total = history_walk_begin(profile, levels->history, groups, 1);
    bool is_whole_heap =
        !query_is_filtered(query) && levels->history == profile_find_column(profile, METRIC_LIVE);
    uint64_t end_ns = find_only_end(levels);

    struct timeline timeline = timeline_build(query);
    if (timeline.origin == POINT_START)
        add(levels, (struct level_instant){0});
    bool has_peak = !levels->peak.total;
    VEC_EACH (point, timeline.points) {
        if (!has_peak && is_peak_due(levels, point)) {
            uint64_t time_ns = MIN(levels->peak.instant.time_ns, point->time_ns);
            add_exact(levels, &levels->peak, timeline_position_of_time(&timeline, time_ns));
            has_peak = true;
        }
        bool has_rows = profile->points.items[point->stored].flags & POINT_HAS_HEAP;
        history_walk_to(&total, point->stored);
        if (point->time_ns < end_ns && (has_rows || is_whole_heap))
            add(levels, (struct level_instant){point->position,
                                               has_rows ? MAX(total.sums[0], 0)
                                                        : (int64_t)point->live_bytes,
                                               has_rows, .point = point->stored});
    }
    if (end_ns != TIME_UNKNOWN)
        add_exact(levels, &levels->left, position_of_end(levels, &timeline, end_ns));
    timeline_free(&timeline);
    history_walk_free(&total);
    free(groups);
}

static uint64_t time_or(uint64_t time_ns, uint64_t otherwise)
{
    return time_ns == TIME_UNKNOWN ? otherwise : time_ns;
}

static void add_without_timeline(struct levels *levels)
{
    add(levels, (struct level_instant){0});
    if (levels->peak.total)
        add_exact(levels, &levels->peak, time_or(levels->peak.instant.time_ns, 0));
    uint64_t end_ns = find_only_end(levels);
    if (end_ns != TIME_UNKNOWN)
        add_exact(levels, &levels->left, end_ns);
}

/* Of equals, the exact peak, and otherwise the first. */
static size_t find_highest(const struct levels *levels)
{
    size_t highest = 0;
    VEC_EACH (instant, levels->instants) {
        const struct level_instant *best = &levels->instants.items[highest];
        if (instant->has_rows &&
            (!best->has_rows || instant->bytes > best->bytes ||
             (instant->bytes == best->bytes && instant->rows == &levels->peak)))
            highest = (size_t)(instant - levels->instants.items);
    }
    return highest;
}

void levels_init(struct levels *levels, const struct query *query)
{
    const struct profile *profile = query->profile;
    const char *name = is_heap_level(&query->metric) ? METRIC_PEAK : query->metric.name;
    const struct profile_column *column = query_column(query, query->metric.name);
    *levels = (struct levels){
        .query = query,
        .history = column && profile->points.count ? history_source(profile, column) : NULL,
        .peak = query_metric(query, name),
        .left = query_metric(query, METRIC_LIVE),
        .group_of_row = xcalloc(profile->rows.count, sizeof(uint32_t)),
        .values = xcalloc(profile->rows.count, sizeof(int64_t)),
    };
    if (query->span.kind == SPAN_INSTANT) {
        add_exact(levels, &query->metric, time_or(query->metric.instant.time_ns, 0));
    } else if (levels->history) {
        for (uint32_t row = 0; row < profile->rows.count; row++)
            levels->group_of_row[row] = query->row_selected[row] ? row : PROFILE_NONE;
        levels->walk =
            history_walk_begin(profile, levels->history, levels->group_of_row, profile->rows.count);
        levels->unit = query->options.time_unit;
        add_points(levels);
    }
    if (!levels->instants.count)
        add_without_timeline(levels);
    levels->highest = find_highest(levels);
}

void levels_free(struct levels *levels)
{
    history_walk_free(&levels->walk);
    free(levels->values);
    free(levels->group_of_row);
    metric_free(&levels->left);
    metric_free(&levels->peak);
    VEC_FREE(levels->instants);
}

struct metric levels_rows(struct levels *levels, const struct level_instant *instant)
{
    if (instant->rows)
        return *instant->rows;
    history_walk_to(&levels->walk, instant->point);
    struct metric rows = {
        .name = levels->peak.name, .unit = PROFILE_UNIT_BYTES, .values = levels->values};
    for (size_t row = 0; row < levels->query->profile->rows.count; row++)
        rows.total += levels->values[row] = MAX(levels->walk.sums[row], 0);
    return rows;
}
