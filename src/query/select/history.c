#include "query/select/history.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

uint64_t point_traffic(const struct profile *profile, uint32_t point)
{
    if (point == POINT_START)
        return 0;
    const struct profile_point *stored = &profile->points.items[point];
    return 2 * stored->allocated_bytes - MIN(stored->live_bytes, stored->allocated_bytes);
}

uint32_t history_flag(const struct profile *profile, const struct profile_column *column)
{
    if (column_metric(profile_text(profile, column->name))->id == METRIC_ID_RSS)
        return POINT_ON_CLOCK;
    return metric_is_of_threads(profile_text(profile, column->name)) ? POINT_HAS_SAMPLES
                                                                     : POINT_HAS_HEAP;
}

/* "live" of the heap or pool that `name` is a metric of. */
static const struct profile_column *find_live(const struct profile *profile, const char *name)
{
    const struct profile_column *column = profile_find_sibling(profile, name, METRIC_LIVE);
    return column && column->history == HISTORY_LEVEL ? column : NULL;
}

const struct profile_column *history_source(const struct profile *profile,
                                            const struct profile_column *column)
{
    const char *name = profile_text(profile, column->name);
    if (column_is_per_process(name))
        name += strlen(PER_PROCESS_PREFIX);
    if (column_metric(name)->id == METRIC_ID_PEAK)
        return find_live(profile, name);
    column = profile_find_column(profile, name);
    return column && column->history ? column : NULL;
}

/* Bytes that became live at a point count from then on. */
static void add_holding(const struct profile *profile, const struct profile_column *live,
                        uint32_t point, int64_t *values)
{
    const struct profile_change *changes = profile->changes.items;
    __int128_t byte_ns = 0;
    for (size_t i = 0; i < profile->changes.count; i++) {
        uint32_t row = changes[i].row;
        if (changes[i].point <= point)
            byte_ns += (__int128_t)live->changes[i] *
                       (point_time(profile, point) - point_time(profile, changes[i].point));
        if (i + 1 == profile->changes.count || changes[i + 1].row != row) {
            __int128_t value = values[row] + byte_ns / 1000000;
            values[row] = (int64_t)MAX(0, MIN(value, INT64_MAX));
            byte_ns = 0;
        }
    }
}

int64_t *history_at(const struct profile *profile, const struct profile_column *column,
                    uint32_t point)
{
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    if (point == POINT_START)
        return values;
    for (size_t i = 0; i < profile->changes.count; i++)
        if (profile->changes.items[i].point <= point)
            values[profile->changes.items[i].row] += column->changes[i];
    const struct profile_column *live =
        column->history == HISTORY_SPACETIME
            ? find_live(profile, profile_text(profile, column->name))
            : NULL;
    if (live)
        add_holding(profile, live, point, values);
    /* A total so far is within the whole run's, so sums fit whatever a file holds. */
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (column->history != HISTORY_LEVEL)
            values[row] = MIN(values[row], column->values[row]);
        values[row] = MAX(values[row], 0);
    }
    return values;
}

struct history_walk history_walk_begin(const struct profile *profile,
                                       const struct profile_column *column,
                                       const uint32_t *group_of_row, size_t group_count)
{
    struct history_walk walk = {.sums = xcalloc(group_count, sizeof(int64_t)),
                                .profile = profile,
                                .changes = column->changes,
                                .group_of_row = group_of_row};
    const struct profile_change *changes = profile->changes.items;
    size_t *starts = xcalloc(profile->points.count + 1, sizeof *starts);
    for (size_t i = 0; i < profile->changes.count; i++)
        if (walk.changes[i] && group_of_row[changes[i].row] != PROFILE_NONE)
            starts[changes[i].point + 1]++;
    for (size_t point = 0; point < profile->points.count; point++)
        starts[point + 1] += starts[point];
    walk.count = starts[profile->points.count];
    walk.order = xcalloc(walk.count, sizeof *walk.order);
    for (size_t i = 0; i < profile->changes.count; i++)
        if (walk.changes[i] && group_of_row[changes[i].row] != PROFILE_NONE)
            walk.order[starts[changes[i].point]++] = i;
    free(starts);
    return walk;
}

void history_walk_to(struct history_walk *walk, uint32_t point)
{
    walk->changed.count = 0;
    for (; point != POINT_START && walk->done < walk->count; walk->done++) {
        size_t index = walk->order[walk->done];
        const struct profile_change *change = &walk->profile->changes.items[index];
        if (change->point > point)
            break;
        uint32_t group = walk->group_of_row[change->row];
        walk->sums[group] += walk->changes[index];
        VEC_PUSH(walk->changed, group);
    }
}

void history_walk_free(struct history_walk *walk)
{
    free(walk->sums);
    free(walk->order);
    VEC_FREE(walk->changed);
}
