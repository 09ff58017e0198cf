#include "query/timeline/sightings.h"

#include "base/memory.h"

/* Each thread's latest sighting, up to some point. */
struct watch {
    const struct query *query;
    struct profile_sighting *latest; /* by thread */
    size_t done;
};

static struct watch watch_begin(const struct query *query)
{
    return (struct watch){
        query, xcalloc(query->profile->threads.count, sizeof(struct profile_sighting)), 0};
}

static void watch_until(struct watch *watch, uint32_t point)
{
    const struct profile *profile = watch->query->profile;
    for (; point != POINT_START && watch->done < profile->sightings.count; watch->done++) {
        const struct profile_sighting *sighting = &profile->sightings.items[watch->done];
        if (sighting->point > point)
            break;
        if (watch->query->thread_selected[sighting->thread])
            watch->latest[sighting->thread] = *sighting;
    }
}

struct sightings sightings_at(const struct query *query, uint32_t point)
{
    struct watch watch = watch_begin(query);
    watch_until(&watch, point);
    struct sightings sightings = {0};
    for (enum profile_activity activity = ACTIVITY_RUNNING; activity <= ACTIVITY_BLOCKED;
         activity++)
        for (size_t thread = 0; thread < query->profile->threads.count; thread++)
            if (watch.latest[thread].activity == activity)
                VEC_PUSH(sightings.threads, watch.latest[thread]);
    free(watch.latest);
    return sightings;
}

static bool is_seen(const struct profile_sighting *sighting)
{
    return sighting->activity != ACTIVITY_GONE && sighting->stack;
}

/* The recorder's choice, or else a thread that runs, or else the last one that moved. */
static const struct profile_sighting *find_busiest(const struct watch *watch, uint32_t point)
{
    const struct profile *profile = watch->query->profile;
    uint32_t busiest = profile->points.items[point].busiest_thread;
    if (busiest != PROFILE_NONE && is_seen(&watch->latest[busiest]))
        return &watch->latest[busiest];
    const struct profile_sighting *best = NULL;
    for (size_t thread = 0; thread < profile->threads.count; thread++) {
        const struct profile_sighting *seen = &watch->latest[thread];
        if (is_seen(seen) &&
            (!best || (seen->activity == best->activity ? seen->point > best->point
                                                        : seen->activity == ACTIVITY_RUNNING)))
            best = seen;
    }
    return best;
}

/* The order of rows differs from run to run, so equals are told apart by their innermost code. */
static bool precedes(const struct profile *profile, uint32_t a, uint32_t b)
{
    enum { MAX_COMPARED = 256 };
    for (int i = 0; i < MAX_COMPARED && a && b; i++) {
        if (stack_location(profile, a)->address != stack_location(profile, b)->address)
            return stack_location(profile, a)->address < stack_location(profile, b)->address;
        a = profile->stacks.items[a].parent;
        b = profile->stacks.items[b].parent;
    }
    return !a && b;
}

/* By stored point, the index of the timeline's point that ends its stretch, or PROFILE_NONE. */
static uint32_t *find_steps(const struct timeline *timeline)
{
    size_t count = timeline->query->profile->points.count;
    uint32_t *steps = xcalloc(count, sizeof *steps), step = 0;
    for (uint32_t point = 0; point < count; point++) {
        while (step < timeline->points.count && timeline->points.items[step].stored < point)
            step++;
        bool is_within = point + 1 > timeline->origin + 1 && step < timeline->points.count;
        steps[point] = is_within ? step : PROFILE_NONE;
    }
    return steps;
}

/* Takes, for each point, the row that gained most since the one before. */
static void follow_allocations(const struct timeline *timeline, struct whereabouts *along)
{
    const struct query *query = timeline->query;
    const struct profile *profile = query->profile;
    const struct profile_column *column = query_column(query, METRIC_BYTES);
    column = column && column->history ? column : query_column(query, METRIC_LIVE);
    if (!column || !column->history)
        return;
    const struct profile_change *changes = profile->changes.items;
    uint32_t *steps = find_steps(timeline);
    int64_t *most = xcalloc(timeline->points.count, sizeof *most);
    for (size_t i = 0, count = profile->changes.count; i < count;) {
        uint32_t row = changes[i].row, step = steps[changes[i].point];
        int64_t gain = column->changes[i++];
        while (i < count && changes[i].row == row && steps[changes[i].point] == step)
            gain += column->changes[i++];
        if (step == PROFILE_NONE || gain < most[step] || !gain || !query->row_selected[row])
            continue;
        uint32_t stack = profile->rows.items[row].stack;
        if (gain > most[step] || precedes(profile, stack, along[step].stack)) {
            most[step] = gain;
            along[step] = (struct whereabouts){stack, row_process(profile, row)};
        }
    }
    free(most);
    free(steps);
}

struct whereabouts *sightings_along(const struct timeline *timeline)
{
    const struct profile *profile = timeline->query->profile;
    struct whereabouts *along = xcalloc(timeline->points.count, sizeof *along);
    for (size_t i = 0; i < timeline->points.count; i++)
        along[i].process = PROFILE_NONE;
    follow_allocations(timeline, along);
    if (timeline->unit == TIME_UNIT_BYTES)
        return along;
    struct watch watch = watch_begin(timeline->query);
    for (size_t i = 0; i < timeline->points.count; i++) {
        uint32_t point = timeline->points.items[i].stored;
        watch_until(&watch, point);
        const struct profile_sighting *seen = find_busiest(&watch, point);
        if (seen)
            along[i] =
                (struct whereabouts){seen->stack, profile->threads.items[seen->thread].process};
    }
    free(watch.latest);
    return along;
}

struct whereabouts sightings_of_peak(const struct query *query)
{
    const struct profile *profile = query->profile;
    if (query->options.pool)
        return (struct whereabouts){0, PROFILE_NONE};
    uint32_t own = query_own_instant(query, METRIC_PEAK);
    if (own != PROFILE_NONE)
        return (struct whereabouts){profile->processes.items[own].peak_stack, own};
    return (struct whereabouts){profile->peak_stack,
                                profile->peak_stack ? profile->peak_process : PROFILE_NONE};
}

struct call sightings_site(const struct query *query, struct whereabouts where)
{
    for (size_t row = 0; row < query->profile->rows.count; row++)
        if (query->profile->rows.items[row].stack == where.stack)
            return row_site(query, row);
    return charged_call(query, innermost_call(query->profile, where.stack));
}
