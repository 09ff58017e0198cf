/* The resident memory and CPU time of the whole tree, as read now and then. */
#include "record/timeline/timeline.h"

#include "record/timeline/grid.h"

static struct rss_parts higher(struct rss_parts a, struct rss_parts b)
{
    return rss_total(a) >= rss_total(b) ? a : b;
}

static void append(usage_series *series, struct usage_reading reading, uint64_t step_ns)
{
    struct usage_reading *last = VEC_LAST(*series);
    if (last && last->time_ns / step_ns == reading.time_ns / step_ns) {
        reading.highest_rss = higher(reading.highest_rss, last->highest_rss);
        *last = reading;
    } else {
        VEC_PUSH(*series, reading);
    }
}

void usage_add(usage_series *series, struct usage_reading reading)
{
    uint64_t step_ns = grid_step_ns(reading.time_ns);
    if (series->count > GRID_MAX_POINTS) {
        size_t count = series->count;
        series->count = 0;
        for (size_t i = 0; i < count; i++)
            append(series, series->items[i], step_ns);
    }
    append(series, reading, step_ns);
}

void usage_fill(const usage_series *series, struct profile *profile)
{
    struct usage_reading before = {0};
    size_t next = 0;
    for (size_t i = 0; i < profile->points.count; i++) {
        struct profile_point *point = &profile->points.items[i];
        uint64_t until_ns = i + 1 < profile->points.count ? point->time_ns : UINT64_MAX;
        struct rss_parts highest = {0};
        bool was_read = false;
        for (; next < series->count && series->items[next].time_ns <= until_ns; next++) {
            before = series->items[next];
            highest = higher(highest, before.highest_rss);
            was_read = true;
        }
        struct rss_parts rss = was_read ? highest : before.rss;
        if (rss_total(rss) > point->rss_bytes) {
            point->rss_bytes = rss_total(rss);
            point->rss_file_bytes = rss.files;
            point->rss_shared_bytes = rss.shared;
        }
        point->cpu_ns = before.cpu_ns;
        if (next < series->count) {
            const struct usage_reading *after = &series->items[next];
            point->cpu_ns +=
                (uint64_t)((__uint128_t)(after->cpu_ns - before.cpu_ns) *
                           (point->time_ns - before.time_ns) / (after->time_ns - before.time_ns));
        }
    }
}
