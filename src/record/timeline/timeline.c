#include "record/timeline/timeline.h"

#include "base/memory.h"
#include "record/timeline/grid.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_BYTE_STEPS = 128,
    KEPT_MARKS = TIMELINE_MAX_MARKS * 3 / 4,
    FOUND_EPOCHS = 2048,
    MAX_OUTDONE_TOPS = 64
};

/* It holds until the points are thinned. Several threads may look epochs up at once. */
struct found_epoch {
    _Atomic uint64_t word; /* from the top: the epoch, its index, and whether that was no point's */
};

enum { FOUND_INDEX_BITS = 23 };

void running_timeline_init(struct running_timeline *timeline)
{
    *timeline =
        (struct running_timeline){.epoch = 1,
                                  .next_traffic = 1,
                                  .next_ns = GRID_LEAST_STEP_NS,
                                  .step_ns = GRID_LEAST_STEP_NS,
                                  .byte_step = 1,
                                  .serial = 1,
                                  .found = xcalloc(FOUND_EPOCHS, sizeof(struct found_epoch))};
}

void running_timeline_free(struct running_timeline *timeline)
{
    VEC_EACH (instant, timeline->instants)
        free(instant->mark);
    VEC_EACH (counter, timeline->counters) {
        free(counter->name);
        free(counter->history);
    }
    VEC_FREE(timeline->instants);
    VEC_FREE(timeline->counters);
    free(timeline->found);
}

/* What a point is still kept for. */
static uint32_t flags_of(const struct running_timeline *timeline, const struct kept_point *instant)
{
    uint32_t flags = instant->mark ? POINT_HAS_HEAP : 0;
    if (instant->pool_bytes)
        return POINT_POOL_TOP | POINT_HAS_HEAP;
    if (instant->byte_step >= timeline->byte_step)
        flags |= POINT_ON_BYTES | POINT_HAS_HEAP;
    uint64_t time_ns = instant->point.time_ns;
    if (!(instant->point.flags & POINT_ON_CLOCK) || time_ns % timeline->step_ns)
        return flags;
    bool is_detailed = time_ns % (timeline->step_ns * GRID_STEPS_PER_DETAIL) == 0;
    return flags | POINT_ON_CLOCK | (is_detailed ? POINT_HAS_HEAP | POINT_HAS_SAMPLES : 0);
}

/* Leaves each pool one top between two other points that have the heap. */
static void drop_outdone_tops(struct running_timeline *timeline)
{
    struct kept_point *tops[SPACES] = {0};
    VEC_EACH (instant, timeline->instants) {
        struct kept_point **top = &tops[instant->pool];
        if (!instant->pool_bytes) {
            if (flags_of(timeline, instant) & POINT_HAS_HEAP)
                memset((void *)tops, 0, sizeof tops);
        } else if (*top && (*top)->pool_bytes >= instant->pool_bytes) {
            instant->pool_bytes = 0;
        } else {
            if (*top)
                (*top)->pool_bytes = 0;
            *top = instant;
        }
    }
    timeline->outdone_tops = 0;
}

static void thin(struct running_timeline *timeline)
{
    drop_outdone_tops(timeline);
    size_t count = 0;
    uint64_t heap = 0, mapped = 0;
    VEC_EACH (instant, timeline->instants) {
        struct profile_point *point = &instant->point;
        heap = point->heap_bytes = MAX(heap, point->heap_bytes);
        mapped = point->mapped_bytes = MAX(mapped, point->mapped_bytes);
        if ((point->flags = flags_of(timeline, instant))) {
            timeline->instants.items[count++] = *instant;
            heap = mapped = 0;
        }
    }
    timeline->instants.count = count;
    memset(timeline->found, 0, MIN(timeline->serial + 1, FOUND_EPOCHS) * sizeof *timeline->found);
    timeline->heap_before = MAX(heap, timeline->heap_before);
    timeline->mapped_before = MAX(mapped, timeline->mapped_before);
}

void timeline_forget_memory(struct running_timeline *timeline)
{
    VEC_EACH (instant, timeline->instants) {
        instant->point = (struct profile_point){instant->point.time_ns, instant->point.flags,
                                                .busiest_thread = PROFILE_NONE};
        instant->byte_step = instant->pool_bytes = 0;
    }
    thin(timeline);
    memset(timeline->pool_tops, 0, sizeof timeline->pool_tops);
    timeline->heap_before = timeline->mapped_before = timeline->allocs = timeline->due_traffic = 0;
    timeline->bytes_left = 0;
    timeline->next_traffic = timeline->byte_step = 1;
}

void timeline_keep_highs(struct running_timeline *timeline, const struct level tree[SPACES])
{
    timeline->heap_before = MAX(timeline->heap_before, tree[SPACE_HEAP].high);
    timeline->mapped_before = MAX(timeline->mapped_before, tree[SPACE_MAPPED].high);
}

struct kept_point timeline_present(const struct running_timeline *timeline,
                                   const struct level tree[SPACES], const struct clock *clock,
                                   uint64_t now)
{
    /* The length of a tick is measured again and again, so times in ticks may stray a little. */
    const struct kept_point *last = VEC_LAST(timeline->instants);
    uint64_t time_ns = MIN(clock_to_ns(clock, now), timeline->next_ns);
    return (struct kept_point){
        {.time_ns = last ? MAX(time_ns, last->point.time_ns) : time_ns,
         .flags = POINT_LAST,
         .busiest_thread = PROFILE_NONE,
         .live_bytes = tree[SPACE_HEAP].live,
         .heap_bytes = MAX(tree[SPACE_HEAP].high, timeline->heap_before),
         .mapped_bytes = MAX(tree[SPACE_MAPPED].high, timeline->mapped_before),
         .allocs = timeline->allocs,
         .allocated_bytes = (timeline_traffic(timeline) + tree[SPACE_HEAP].live) / 2},
        timeline->serial,
        .ticks = now};
}

static void cut(struct running_timeline *timeline, struct level tree[SPACES],
                struct kept_point instant, bool is_on_clock)
{
    instant.point.flags = is_on_clock ? POINT_ON_CLOCK : 0;
    instant.point.flags = flags_of(timeline, &instant);
    VEC_PUSH(timeline->instants, instant);
    timeline->serial++;
    if (instant.point.flags & POINT_HAS_HEAP)
        timeline->epoch = timeline->serial;
    if (instant.point.flags & POINT_HAS_HEAP && !instant.pool_bytes)
        memset(timeline->pool_tops, 0, sizeof timeline->pool_tops);
    timeline->heap_before = timeline->mapped_before = 0;
    tree[SPACE_HEAP].high = tree[SPACE_HEAP].live;
    tree[SPACE_MAPPED].high = tree[SPACE_MAPPED].live;
}

uint64_t timeline_pass_time(struct running_timeline *timeline, struct level tree[SPACES],
                            const struct clock *clock, uint64_t now)
{
    for (;;) {
        uint64_t time_ns = timeline->next_ns,
                 ticks = (uint64_t)((double)time_ns / clock->ns_per_tick);
        if (ticks > now)
            return ticks;
        struct kept_point instant = timeline_present(timeline, tree, clock, ticks);
        instant.point.time_ns = time_ns;
        cut(timeline, tree, instant, true);
        if (timeline->step_ns != grid_step_ns(time_ns)) {
            timeline->step_ns = grid_step_ns(time_ns);
            thin(timeline);
        }
        timeline->next_ns = grid_next_ns(time_ns, timeline->step_ns);
    }
}

void timeline_pass_bytes(struct running_timeline *timeline, struct level tree[SPACES],
                         const struct clock *clock, uint64_t now, uint64_t most_bytes)
{
    uint64_t traffic = timeline_traffic(timeline);
    if (traffic >= timeline->next_traffic) {
        struct kept_point instant = timeline_present(timeline, tree, clock, now);
        instant.byte_step = (uint64_t)1
                            << (63 - __builtin_clzll(traffic ^ (timeline->next_traffic - 1)));
        cut(timeline, tree, instant, false);
        if (traffic / timeline->byte_step >= MAX_BYTE_STEPS) {
            while (traffic / timeline->byte_step >= MAX_BYTE_STEPS)
                timeline->byte_step *= 2;
            thin(timeline);
        }
        if (__builtin_add_overflow(traffic | (timeline->byte_step - 1), 1, &timeline->next_traffic))
            timeline->next_traffic = UINT64_MAX;
    }
    timeline->bytes_left =
        (int64_t)MIN(MIN(timeline->next_traffic - traffic, most_bytes), INT64_MAX);
    timeline->due_traffic = traffic + (uint64_t)timeline->bytes_left;
}

void timeline_before_fall(struct running_timeline *timeline, struct level tree[SPACES],
                          const struct clock *clock, uint64_t now, enum space pool)
{
    if (tree[pool].live <= timeline->pool_tops[pool])
        return;
    struct kept_point instant = timeline_present(timeline, tree, clock, now);
    instant.pool = pool;
    instant.pool_bytes = tree[pool].live;
    timeline->outdone_tops += timeline->pool_tops[pool] != 0;
    timeline->pool_tops[pool] = instant.pool_bytes;
    cut(timeline, tree, instant, false);
    if (timeline->outdone_tops >= MAX_OUTDONE_TOPS)
        thin(timeline);
}

static void drop_mark(struct running_timeline *timeline, struct kept_point *instant)
{
    free(instant->mark);
    instant->mark = NULL;
    timeline->mark_count--;
    timeline->dropped_marks++;
}

/* Repeats go first, the oldest first, but a name keeps its first mark. Then the middle ones go. */
static void drop_marks(struct running_timeline *timeline)
{
    struct string_table seen = {0};
    struct map latest = {0}; /* name → its latest mark so far, unless that is its first */
    VEC_EACH (instant, timeline->instants) {
        if (!instant->mark || timeline->mark_count <= KEPT_MARKS)
            continue;
        size_t names = seen.texts.count;
        string_id name = string_table_add(&seen, instant->mark);
        if (seen.texts.count > names)
            continue;
        struct kept_point *earlier = map_get_pointer(&latest, name);
        if (earlier)
            drop_mark(timeline, earlier);
        map_put(&latest, name, (uintptr_t)instant);
    }
    map_free(&latest);
    string_table_free(&seen);

    size_t passed = 0;
    VEC_EACH (instant, timeline->instants)
        if (instant->mark && passed++ >= KEPT_MARKS / 2 && timeline->mark_count > KEPT_MARKS)
            drop_mark(timeline, instant);
}

void timeline_mark(struct running_timeline *timeline, struct level tree[SPACES],
                   const struct clock *clock, uint64_t now, const char *name)
{
    if (timeline->mark_count == TIMELINE_MAX_MARKS) {
        drop_marks(timeline);
        thin(timeline);
    }
    struct kept_point instant = timeline_present(timeline, tree, clock, now);
    instant.mark = xstrdup(name);
    timeline->mark_count++;
    cut(timeline, tree, instant, false);
}

size_t timeline_find(const struct running_timeline *timeline, uint64_t serial, uint32_t flags)
{
    const struct kept_point *instants = timeline->instants.items;
    size_t low = 0;
    for (size_t high = timeline->instants.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (instants[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < timeline->instants.count && (instants[low].point.flags & flags) != flags)
        low++;
    return low;
}

size_t timeline_find_epoch(const struct running_timeline *timeline, uint64_t epoch)
{
    _Atomic uint64_t *found = &timeline->found[epoch % FOUND_EPOCHS].word;
    uint64_t word = atomic_load_explicit(found, memory_order_relaxed);
    size_t index = word >> 1 & ((1 << FOUND_INDEX_BITS) - 1), count = timeline->instants.count;
    /* A point that has yet to be cut moves on as others are. */
    if (word >> (FOUND_INDEX_BITS + 1) != epoch || (word & 1 && index != count)) {
        index = timeline_find(timeline, epoch, POINT_HAS_HEAP);
        atomic_store_explicit(found, (epoch << FOUND_INDEX_BITS | index) << 1 | (index == count),
                              memory_order_relaxed);
    }
    return index;
}

static uint64_t cell_of_reading(const void *timeline, uint64_t serial)
{
    return timeline_find(timeline, serial, 0);
}

void timeline_count(struct running_timeline *timeline, const char *name, int64_t value)
{
    size_t index = 0;
    while (index < timeline->counters.count &&
           strcmp(timeline->counters.items[index].name, name) != 0)
        index++;
    if (index == TIMELINE_MAX_COUNTERS) {
        timeline->dropped_readings++;
        return;
    }
    if (index == timeline->counters.count)
        VEC_PUSH(timeline->counters, (struct counter){.name = xstrdup(name)});
    struct counter *counter = &timeline->counters.items[index];
    if (counter->present.stamp && counter->present.stamp != timeline->serial)
        history_add(&counter->history, &(struct history_kind){1, cell_of_reading, timeline},
                    &counter->present);
    counter->present = (struct history_entry){timeline->serial, {value}};
}
