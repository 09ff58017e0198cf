#include "query/timeline/gauges.h"

#include "base/memory.h"
#include "base/numbering.h"

static void add_own(struct gauges *gauges, const struct timeline *timeline, enum gauge_kind kind)
{
    int64_t *values = xcalloc(timeline->points.count, sizeof *values);
    bool any = false;
    size_t first = 0;
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct timeline_point *point = &timeline->points.items[i];
        uint64_t figures[] = {[GAUGE_RSS] = point->rss_bytes,
                              [GAUGE_MAPPED] = point->mapped_bytes,
                              [GAUGE_ALLOCS] = point->allocs,
                              [GAUGE_CPU] = point->cpu_ns};
        values[i] = (int64_t)figures[kind];
        any |= values[i] != 0;
        first += kind == GAUGE_RSS && !any; /* it had not been read yet */
    }
    if (any)
        VEC_PUSH(gauges->all, (struct gauge){kind, .values = values, .first = first});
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
            size_t number = first_counter + number_key(&numbers, reading->counter);
            if (number == gauges->all.count)
                VEC_PUSH(gauges->all,
                         (struct gauge){GAUGE_COUNTER, profile_text(profile, reading->counter),
                                        xcalloc(timeline->points.count, sizeof(int64_t)), i});
            gauges->all.items[number].values[i] = reading->value;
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
