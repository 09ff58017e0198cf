#include "format/import/common/chronicle.h"

#include "base/order.h"

#include <sys/param.h>

enum { MAX_POINTS = 400, MAX_CHANGES = 1 << 22, LEAST_TO_MERGE = 1 << 16 };

struct chronicle chronicle_begin(struct builder *builder, uint64_t least_step_ns)
{
    return (struct chronicle){
        .builder = builder, .step_ns = least_step_ns, .due_ns = least_step_ns};
}

static uint64_t place_of(const struct timed_change *change)
{
    return map_pair(change->key.row, change->key.point);
}

static int compare_changes(const void *left, const void *right)
{
    const struct timed_change *a = left, *b = right;
    return place_of(a) != place_of(b) ? ORDER(place_of(a), place_of(b))
                                      : ORDER(a->metric, b->metric);
}

static void merge_changes(struct chronicle *chronicle)
{
    VEC_SORT(chronicle->changes, compare_changes);
    struct timed_change *changes = chronicle->changes.items;
    size_t count = 0;
    for (size_t i = 0; i < chronicle->changes.count; i++) {
        if (count && compare_changes(&changes[count - 1], &changes[i]) == 0)
            changes[count - 1].change += changes[i].change;
        else
            changes[count++] = changes[i];
    }
    chronicle->merged = chronicle->changes.count = count;
}

void chronicle_add(struct chronicle *chronicle, uint32_t row, uint32_t metric, int64_t change)
{
    if (!change || chronicle->builder->refusal)
        return;
    struct profile_change key = {row, (uint32_t)chronicle->builder->profile->points.count};
    if (VEC_PUSH(chronicle->changes, (struct timed_change){key, metric, change}) >
        2 * chronicle->merged + LEAST_TO_MERGE)
        merge_changes(chronicle);
}

/* Of each pair of points the second stays. */
static void thin(struct chronicle *chronicle)
{
    struct profile *profile = chronicle->builder->profile;
    struct profile_point *points = profile->points.items;
    profile->points.count /= 2;
    for (size_t i = 0; i < profile->points.count; i++) {
        struct profile_point first = points[2 * i], second = points[2 * i + 1];
        second.heap_bytes = MAX(first.heap_bytes, second.heap_bytes);
        second.rss_bytes = MAX(first.rss_bytes, second.rss_bytes);
        points[i] = second;
    }
    VEC_EACH (change, chronicle->changes)
        change->key.point /= 2;
    merge_changes(chronicle);
    chronicle->step_ns *= 2;
}

static size_t push_point(struct profile *profile, struct profile_point point)
{
    point.flags = POINT_LAST;
    point.busiest_thread = PROFILE_NONE;
    return VEC_PUSH(profile->points, point) + 1;
}

void chronicle_add_point(struct chronicle *chronicle, struct profile_point point)
{
    enum { FEW_POINTS = 16 };
    size_t count = push_point(chronicle->builder->profile, point);
    if (count % 2 == 0 &&
        (count >= MAX_POINTS || (count >= FEW_POINTS && chronicle->merged > MAX_CHANGES)))
        thin(chronicle);
    chronicle->due_ns = (point.time_ns / chronicle->step_ns + 1) * chronicle->step_ns;
}

/* A peak is the first time that the heap was so high. */
static void mark_peak(struct profile *profile)
{
    struct profile_point *highest = profile->points.items;
    VEC_EACH (point, profile->points)
        highest = point->heap_bytes > highest->heap_bytes ? point : highest;
    if (highest->heap_bytes)
        highest->flags |= POINT_PEAK;
}

void chronicle_finish(struct chronicle *chronicle, struct profile_point last)
{
    struct builder *builder = chronicle->builder;
    struct profile *profile = builder->profile;
    push_point(profile, last);
    profile->duration_ns = last.time_ns;
    mark_peak(profile);
    merge_changes(chronicle);
    if (chronicle->changes.count * builder->metrics.count > 4 * (size_t)IMPORT_MAX_VALUES) {
        builder->refusal = "its timeline times its metrics is over the limit of 536,870,912";
        return;
    }

    int64_t carried[IMPORT_MAX_METRICS] = {0}; /* of the row, too little to show in the unit */
    VEC_EACH (change, chronicle->changes) {
        bool is_first = change == chronicle->changes.items;
        if (is_first || change[-1].key.row != change->key.row)
            memset(carried, 0, builder->metrics.count * sizeof *carried);
        if (is_first || place_of(change - 1) != place_of(change)) {
            VEC_PUSH(profile->changes, change->key);
            VEC_EACH (metric, builder->metrics)
                if (metric->history)
                    VEC_PUSH(metric->changes, 0);
        }
        struct builder_metric *metric = &builder->metrics.items[change->metric];
        carried[change->metric] += change->change;
        metric->changes.items[profile->changes.count - 1] =
            carried[change->metric] / metric->divisor;
        carried[change->metric] %= metric->divisor;
    }
}

void chronicle_free(struct chronicle *chronicle)
{
    VEC_FREE(chronicle->changes);
}
