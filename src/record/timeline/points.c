/* Turns a running timeline into a profile's points, marks and readings. */
#include "record/timeline/timeline.h"

#include "base/memory.h"
#include "base/order.h"
#include "profile/packed_changes.h"

#include <sys/param.h>
#include <unistd.h>

static void add_readings(const struct running_timeline *timeline, struct profile *profile)
{
    VEC_EACH (counter, timeline->counters) {
        string_id name = string_table_add(&profile->strings, counter->name);
        struct history_reader reader = history_open(counter->history, &counter->present);
        for (struct history_entry entry; history_next(&reader, &entry);) {
            struct profile_reading reading = {
                name, (uint32_t)timeline_find(timeline, entry.stamp, 0), entry.values[0]};
            const struct profile_reading *last = VEC_LAST(profile->readings);
            profile->readings.count -=
                last && last->counter == name && last->point == reading.point;
            VEC_PUSH(profile->readings, reading);
        }
    }
}

static int compare_readings(const void *first, const void *second)
{
    const struct profile_reading *a = first, *b = second;
    uint64_t a_key = map_pair(a->point, a->counter), b_key = map_pair(b->point, b->counter);
    return ORDER(a_key, b_key);
}

void points_add(const struct running_timeline *timeline, const struct level tree[SPACES],
                const struct clock *clock, uint64_t now, struct profile *profile)
{
    VEC_EACH (instant, timeline->instants) {
        uint32_t index = (uint32_t)VEC_PUSH(profile->points, instant->point);
        if (instant->mark)
            VEC_PUSH(
                profile->marks,
                (struct profile_mark){string_table_add(&profile->strings, instant->mark), index});
    }
    VEC_PUSH(profile->points, timeline_present(timeline, tree, clock, now).point);
    profile->duration_ns = profile->points.items[timeline->instants.count].time_ns;

    /* A peak is the first time that the heap was so high. */
    uint64_t peak = 0;
    VEC_EACH (point, profile->points)
        peak = MAX(peak, point->heap_bytes);
    for (size_t i = 0; peak && i < profile->points.count; i++) {
        if (profile->points.items[i].heap_bytes == peak) {
            profile->points.items[i].flags |= POINT_PEAK;
            break;
        }
    }

    add_readings(timeline, profile);
    VEC_SORT(profile->readings, compare_readings);
    if (timeline->dropped_marks)
        notes_add(&profile->notes, NOTE_MARKS_DROPPED,
                  "%lu marks were dropped, repeated ones first: a profile keeps at most %d.",
                  timeline->dropped_marks, TIMELINE_MAX_MARKS);
    if (timeline->dropped_readings)
        notes_add(&profile->notes, NOTE_TIMELINE_INCOMPLETE,
                  "Some counters were dropped: a profile keeps the first %d.",
                  TIMELINE_MAX_COUNTERS);
}

/* A total that has gone back has wrapped around. */
static uint64_t bound_total(uint64_t total, uint64_t before)
{
    return total < before || total > INT64_MAX ? INT64_MAX : total;
}

/* The points' figures stop at the limit, or the whole profile could not be read. */
static void bound_points(struct profile *profile)
{
    struct profile_point before = {0};
    VEC_EACH (point, profile->points) {
        point->heap_bytes = MIN(point->heap_bytes, INT64_MAX);
        point->live_bytes = MIN(point->live_bytes, point->heap_bytes);
        point->mapped_bytes = MIN(point->mapped_bytes, INT64_MAX);
        point->allocs = bound_total(point->allocs, before.allocs);
        point->allocated_bytes = bound_total(point->allocated_bytes, before.allocated_bytes);
        point->cpu_ns = bound_total(point->cpu_ns, before.cpu_ns);
        before = *point;
    }
    /* A row's own total may have wrapped around too, and then looks ordinary. */
    if (before.allocated_bytes == INT64_MAX)
        notes_add(&profile->notes, NOTE_TIMELINE_INCOMPLETE,
                  "Bytes allocated are too low: their total does not fit in 63 bits.");
}

static int64_t add_to_point(void *sums, struct profile_change change, int64_t microseconds)
{
    ((uint64_t *)sums)[change.point] += (uint64_t)microseconds * 1000;
    return microseconds;
}

/* Where no process had an agent, only the samples tell when the CPU was used. */
static void add_usage_from_samples(struct profile *profile, const struct profile_column *cpu)
{
    uint64_t *sums = xcalloc(profile->points.count, sizeof *sums), cpu_ns = 0;
    packed_history_revise(profile, cpu, add_to_point, sums);
    usage_series series = {0};
    for (size_t i = 0; i < profile->points.count; i++) {
        cpu_ns += sums[i];
        if (profile->points.items[i].flags & POINT_HAS_SAMPLES)
            VEC_PUSH(series,
                     (struct usage_reading){profile->points.items[i].time_ns, .cpu_ns = cpu_ns});
    }
    usage_fill(&series, profile);
    VEC_FREE(series);
    free(sums);
}

/* The first point at or after a time, or the last. */
static size_t find_point(const struct profile *profile, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = profile->points.count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (profile->points.items[middle].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* By point, the most CPU time that its stretch can hold: a CPU for each thread that may have lived.
 */
static uint64_t *find_capacities(const struct profile *profile)
{
    uint64_t *capacities = xcalloc(profile->points.count + 1, sizeof *capacities);
    VEC_EACH (thread, profile->threads) {
        const struct profile_process *process = &profile->processes.items[thread->process];
        capacities[find_point(profile, process->start_ns)] += thread->count;
        capacities[find_point(profile, process->end_ns) + 1] -= thread->count;
    }
    bool knows_threads =
        profile->cpu_source != PROFILE_CPU_OFF || profile_find_column(profile, METRIC_WALL);
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_CONF), threads = 0, before_ns = 0;
    for (size_t i = 0; i < profile->points.count; i++) {
        threads += capacities[i];
        uint64_t time_ns = profile->points.items[i].time_ns;
        capacities[i] = (knows_threads ? MIN(MAX(threads, 1), cpus) : cpus) * (time_ns - before_ns);
        before_ns = time_ns;
    }
    return capacities;
}

/* Another process's CPU clock is up to a tick behind, and a reading may be delayed. So CPU time
 * shows late, and what a stretch cannot hold belongs to those before it. */
static void spread_cpu_time(struct profile *profile)
{
    struct profile_point *points = profile->points.items;
    uint64_t *capacities = find_capacities(profile);
    for (size_t i = profile->points.count - 1; i; i--)
        if (points[i].cpu_ns > points[i - 1].cpu_ns + capacities[i])
            points[i - 1].cpu_ns = points[i].cpu_ns - capacities[i];
    uint64_t earlier_ns = points[0].cpu_ns - MIN(points[0].cpu_ns, capacities[0]);
    VEC_EACH (point, profile->points) /* that much came before the recording */
        point->cpu_ns -= earlier_ns;
    free(capacities);
}

void points_complete(struct profile *profile)
{
    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU);
    if (cpu && profile->packed_changes && !profile->points.items[profile->points.count - 1].cpu_ns)
        add_usage_from_samples(profile, cpu);
    bound_points(profile);
    spread_cpu_time(profile);
}
