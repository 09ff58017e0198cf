#include "query/gauges.h"

#include "base/memory.h"

static uint64_t read_gauge(enum gauge_kind kind, const struct timeline_point *point)
{
    switch (kind) {
    case GAUGE_RSS:
        return point->rss_bytes;
    case GAUGE_MAPPED:
        return point->mapped_bytes;
    case GAUGE_ALLOCS:
        return point->allocs;
    default:
        return point->cpu_ns;
    }
}

static void add_own(struct gauges *gauges, const struct timeline *timeline, enum gauge_kind kind)
{
    int64_t *values = xcalloc(timeline->points.count, sizeof *values);
    bool any = false;
    for (size_t i = 0; i < timeline->points.count; i++) {
        values[i] = (int64_t)read_gauge(kind, &timeline->points.items[i]);
        any |= values[i] != 0;
    }
    if (any)
        VEC_PUSH(gauges->all, (struct gauge){kind, .values = values});
    else
        free(values);
}

static void add_counters(struct gauges *gauges, const struct timeline *timeline)
{
    const struct profile *profile = timeline->query->profile;
    struct map numbers = {0};
    size_t done = 0, first_counter = gauges->all.count;
    for (size_t i = 0; i < timeline->points.count; i++) {
        for (size_t number = first_counter; number < gauges->all.count; number++)
            gauges->all.items[number].values[i] = gauges->all.items[number].values[i - 1];
        for (; done < profile->readings.count; done++) {
            const struct profile_reading *reading = &profile->readings.items[done];
            if (reading->point > timeline->points.items[i].stored)
                break;
            uint64_t number = map_get(&numbers, reading->counter);
            if (!number) {
                number =
                    1 +
                    VEC_PUSH(gauges->all,
                             (struct gauge){GAUGE_COUNTER, profile_text(profile, reading->counter),
                                            xcalloc(timeline->points.count, sizeof(int64_t)), i});
                map_put(&numbers, reading->counter, number);
            }
            gauges->all.items[number - 1].values[i] = reading->value;
        }
    }
    map_free(&numbers);
}

struct gauges gauges_build(const struct timeline *timeline)
{
    struct gauges gauges = {0};
    for (enum gauge_kind kind = 0; kind < GAUGE_COUNTER; kind++)
        if (timeline->unit == TIME_UNIT_TIME || kind == GAUGE_MAPPED)
            add_own(&gauges, timeline, kind);
    add_counters(&gauges, timeline);
    return gauges;
}

void gauges_free(struct gauges *gauges)
{
    VEC_EACH (gauge, gauges->all)
        free(gauge->values);
    VEC_FREE(gauges->all);
}
