#include "query/timeline/timeline.h"

#include <sys/param.h>

uint64_t timeline_position(const struct timeline *timeline, uint32_t stored_point)
{
    const struct profile *profile = timeline->query->profile;
    return timeline->unit == TIME_UNIT_BYTES ? point_traffic(profile, stored_point)
                                             : point_time(profile, stored_point);
}

uint64_t timeline_position_of_time(const struct timeline *timeline, uint64_t time_ns)
{
    if (timeline->unit == TIME_UNIT_TIME)
        return MAX(timeline->start, MIN(time_ns, timeline->end));
    bool is_peak = time_ns == timeline->query->profile->peak_ns;
    VEC_EACH (point, timeline->points)
        if (is_peak ? point->peak : point->time_ns >= time_ns)
            return point->position;
    return timeline->end;
}

static void add_stretch(struct timeline_point *point, const struct profile *profile, uint32_t index)
{
    const struct profile_point *stored = &profile->points.items[index];
    const struct profile_point *before = index ? stored - 1 : &(struct profile_point){0};
    point->stored = index;
    point->time_ns = stored->time_ns;
    point->live_bytes = stored->live_bytes;
    point->heap_bytes = MAX(point->heap_bytes, stored->heap_bytes);
    point->mapped_bytes = MAX(point->mapped_bytes, stored->mapped_bytes);
    point->rss_bytes = MAX(point->rss_bytes, stored->rss_bytes);
    point->allocs += stored->allocs - before->allocs;
    point->allocated_bytes += stored->allocated_bytes - before->allocated_bytes;
    point->cpu_ns += stored->cpu_ns - before->cpu_ns;
    point->peak |= (stored->flags & POINT_PEAK) != 0;
}

struct timeline timeline_build(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct timeline timeline = {
        .query = query, .unit = query->options.time_unit, .origin = POINT_START};
    if (!profile->points.count)
        return timeline;
    uint32_t last = (uint32_t)profile->points.count - 1;
    if (query->span.kind == SPAN_RANGE) {
        struct stretch stretch = span_stretch(query, query->metric.name);
        timeline.origin = stretch.from;
        last = stretch.to;
    }
    timeline.start = timeline.end = timeline_position(&timeline, timeline.origin);
    struct timeline_point point = {0};
    for (uint32_t i = timeline.origin + 1; i < last + 1; i++) {
        add_stretch(&point, profile, i);
        bool on_axis =
            timeline.unit == TIME_UNIT_TIME || profile->points.items[i].flags & POINT_ON_BYTES;
        if (!on_axis && i != last)
            continue;
        point.position = timeline.end = MAX(timeline.end, timeline_position(&timeline, i));
        VEC_PUSH(timeline.points, point);
        point = (struct timeline_point){0};
    }
    return timeline;
}
