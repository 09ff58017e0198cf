/* A column's values in a query's span, before any row is left out. */
#include "query/select/span.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

/* A column of levels. Its rows are in groups, each taken at one instant. A per-process column has a
 * group for each image, and any other has one group. */
struct level {
    const struct query *query;
    const struct profile_column *column, *source;
    bool per_process, is_heap_peak;
    size_t group_count;
};

static struct level level_of(const struct query *query, const struct profile_column *column)
{
    const struct profile *profile = query->profile;
    const char *name = profile_text(profile, column->name);
    bool per_process = column_is_per_process(name);
    return (struct level){
        query,
        column,
        history_source(profile, column),
        .per_process = per_process,
        .is_heap_peak = metric_named(name + (per_process ? strlen(PER_PROCESS_PREFIX) : 0))->id ==
                        METRIC_ID_PEAK,
        .group_count = per_process ? profile->processes.count : 1,
    };
}

static uint32_t group_of(const struct level *level, size_t row)
{
    return level->per_process ? row_process(level->query->profile, row) : 0;
}

/* When the column itself was taken. */
static uint64_t own_time(const struct level *level, uint32_t group)
{
    const struct profile *profile = level->query->profile;
    /* A sum of runs has no instant. */
    if (!level->is_heap_peak || (!profile->peak_ns && !profile->points.count))
        return TIME_UNKNOWN;
    return level->per_process ? profile->processes.items[group].peak_ns : profile->peak_ns;
}

/* The point in whose stretch the column itself was taken, or PROFILE_NONE. */
static uint32_t own_point(const struct level *level, uint32_t group)
{
    const struct profile *profile = level->query->profile;
    if (level->is_heap_peak)
        return point_of_peak(profile, level->per_process ? group : PROFILE_NONE);
    if (level->column != profile_find_column(profile, METRIC_MAPPED))
        return PROFILE_NONE;
    uint32_t best = 0;
    for (uint32_t i = 1; i < profile->points.count; i++)
        if (profile->points.items[i].mapped_bytes > profile->points.items[best].mapped_bytes)
            best = i;
    return best;
}

/* By group, the stored point of the stretch, its start included, at which it was highest. */
static uint32_t *find_highest(const struct level *level, struct stretch stretch)
{
    const struct profile *profile = level->query->profile;
    uint32_t *groups = xcalloc(profile->rows.count, sizeof *groups);
    for (size_t row = 0; row < profile->rows.count; row++)
        groups[row] = group_of(level, row);
    struct history_walk walk =
        history_walk_begin(profile, level->source, groups, level->group_count);
    history_walk_to(&walk, stretch.from);
    uint32_t *points = xcalloc(level->group_count, sizeof *points);
    int64_t *most = xcalloc(level->group_count, sizeof *most);
    for (size_t group = 0; group < level->group_count; group++) {
        points[group] = stretch.from;
        most[group] = walk.sums[group];
    }
    for (uint32_t point = stretch.from + 1; point < stretch.to + 1; point++) {
        history_walk_to(&walk, point);
        VEC_EACH (group, walk.changed) {
            if (walk.sums[*group] > most[*group]) {
                most[*group] = walk.sums[*group];
                points[*group] = point;
            }
        }
    }
    free(most);
    history_walk_free(&walk);
    free(groups);
    return points;
}

uint32_t span_find_highest(const struct query *query, const struct profile_column *column)
{
    struct level level = level_of(query, column);
    if (!level.source)
        return POINT_START;
    struct stretch whole = {POINT_START, (uint32_t)query->profile->points.count - 1};
    uint32_t *points = find_highest(&level, whole), point = points[0];
    free(points);
    return point;
}

static struct span_values take_column(const struct level *level)
{
    struct span_values result = {level->column->values,
                                 .instants = xcalloc(level->group_count, sizeof(struct instant))};
    for (uint32_t group = 0; group < level->group_count; group++)
        result.instants[group].time_ns = own_time(level, group);
    return result;
}

/* Whether the recorder stored an instant wherever the level was highest. */
static bool has_every_top(const struct level *level)
{
    const struct query *query = level->query;
    if (!query->options.pool || level->per_process)
        return false;
    VEC_EACH (point, query->profile->points)
        if (point->flags & POINT_POOL_TOP)
            return true;
    return false;
}

/* Whether the values add up to the highest that the points know the total to have been. */
static bool reach_top(const struct level *level, struct stretch stretch, const int64_t *values)
{
    const struct profile *profile = level->query->profile;
    if (column_metric(profile_text(profile, level->column->name))->id == METRIC_ID_RSS)
        return true; /* its history is each point's highest */
    bool is_mapped = level->column == profile_find_column(profile, METRIC_MAPPED);
    if (!is_mapped && level->column != profile_find_column(profile, METRIC_PEAK))
        return false;
    uint64_t sum = 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        sum += (uint64_t)values[row];
    for (uint32_t i = stretch.from + 1; i < stretch.to + 1; i++)
        if ((is_mapped ? profile->points.items[i].mapped_bytes
                       : profile->points.items[i].heap_bytes) > sum)
            return false;
    return true;
}

static struct span_values take_highest(const struct level *level, struct stretch stretch)
{
    const struct profile *profile = level->query->profile;
    struct span_values result = take_column(level);
    if (stretch.from == POINT_START && stretch.to + 1 == profile->points.count)
        return result;
    uint32_t *points = find_highest(level, stretch);
    for (uint32_t group = 0; group < level->group_count; group++)
        if (!stretch_contains(stretch, own_point(level, group)))
            result.instants[group] = (struct instant){point_time(profile, points[group]), true};
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t i = 0; i < profile->changes.count; i++) {
        const struct profile_change *change = &profile->changes.items[i];
        if (change->point < points[group_of(level, change->row)] + 1)
            values[change->row] += level->source->changes[i];
    }
    for (size_t row = 0; row < profile->rows.count; row++)
        values[row] = result.instants[group_of(level, row)].highest_stored
                          ? MAX(values[row], 0)
                          : level->column->values[row];
    if (has_every_top(level) || reach_top(level, stretch, values))
        result.instants[0].highest_stored = false;
    free(points);
    result.values = result.copy = values;
    return result;
}

/* At the end, "live" is what the stretch's processes left, and not the 0 that follows their exit.
 */
static int64_t *take_remains(const struct level *level, struct stretch stretch)
{
    const struct profile *profile = level->query->profile;
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t row = 0; row < profile->rows.count; row++)
        if (profile->processes.items[row_process(profile, row)].end_ns >=
            point_time(profile, stretch.from))
            values[row] = level->column->values[row];
    return values;
}

static struct span_values take_end(const struct level *level, struct stretch stretch, bool is_live)
{
    const struct profile *profile = level->query->profile;
    struct span_values result = take_column(level);
    for (size_t group = 0; group < level->group_count; group++)
        result.instants[group].time_ns = point_time(profile, stretch.to);
    result.values = result.copy = is_live && stretch.to + 1 == profile->points.count
                                      ? take_remains(level, stretch)
                                      : history_at(profile, level->source, stretch.to);
    return result;
}

static struct span_values take_difference(const struct profile *profile,
                                          const struct profile_column *column,
                                          struct stretch stretch)
{
    int64_t *values = history_at(profile, column, stretch.to);
    int64_t *before = history_at(profile, column, stretch.from);
    for (size_t row = 0; row < profile->rows.count; row++)
        values[row] = MAX(values[row] - before[row], 0);
    free(before);
    return (struct span_values){values, values, NULL};
}

struct span_values span_values_of(const struct query *query, const struct profile_column *column)
{
    const char *name = profile_text(query->profile, column->name);
    struct level level = level_of(query, column);
    if (query->span.kind == SPAN_RUN)
        return take_column(&level);
    if (!level.source)
        return (struct span_values){0};
    struct stretch stretch = span_stretch(query, name);
    if (level.source->history != HISTORY_LEVEL)
        return take_difference(query->profile, level.source, stretch);
    enum metric_id id = column_metric(name)->id;
    bool is_live = id == METRIC_ID_LIVE, is_peak = id == METRIC_ID_PEAK;
    if (is_peak && query->span.at_peak && query->options.pool)
        return take_column(&level);
    if (is_live || (query->span.kind == SPAN_INSTANT && !is_peak))
        return take_end(&level, stretch, is_live);
    return take_highest(&level, stretch);
}

void span_values_free(struct span_values *values)
{
    free(values->copy);
    free(values->instants);
}
