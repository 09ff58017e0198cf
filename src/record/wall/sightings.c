/* Turns the threads' tracks into a profile's sightings. */
#include "record/wall/tracker.h"

#include "base/memory.h"
#include "base/order.h"

struct placed_stop {
    struct track_stop stop;
    uint32_t thread;
    size_t order;
};

struct thread_state {
    struct track_stop now;
    uint32_t told_stack;
    enum profile_activity told_activity;
    uint64_t active_ns; /* when it last ran */
};

static int compare_stops(const void *left, const void *right)
{
    const struct placed_stop *a = left, *b = right;
    int by_time = ORDER(a->stop.time_ns, b->stop.time_ns);
    return by_time ? by_time : ORDER(a->order, b->order);
}

/* Of those that live on: the one that ran most in the stretch, or else the one that ran last. */
static uint32_t find_busiest(const struct thread_state *states, size_t count)
{
    uint32_t found = PROFILE_NONE;
    for (uint32_t i = 0; i < count; i++) {
        const struct thread_state *state = &states[i];
        if (state->now.activity == ACTIVITY_GONE)
            continue;
        if (found == PROFILE_NONE || state->now.busy_ns > states[found].now.busy_ns ||
            (state->now.busy_ns == states[found].now.busy_ns &&
             state->active_ns > states[found].active_ns))
            found = i;
    }
    return found;
}

static void add_point(struct profile *profile, uint32_t point, struct thread_state *states)
{
    profile->points.items[point].busiest_thread = find_busiest(states, profile->threads.count);
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        struct thread_state *state = &states[i];
        state->now.busy_ns = 0;
        if (state->now.stack == state->told_stack && state->now.activity == state->told_activity)
            continue;
        state->told_stack = state->now.stack;
        state->told_activity = state->now.activity;
        VEC_PUSH(profile->sightings,
                 (struct profile_sighting){point, i, state->now.stack, state->now.activity});
    }
}

void sightings_add(const track_list *tracks, const uint32_t *stacks, uint32_t unknown_stack,
                   struct profile *profile)
{
    VEC(struct placed_stop) stops = {0};
    VEC_EACH (placed, *tracks)
        VEC_EACH (stop, placed->track->stops)
            VEC_PUSH(stops, (struct placed_stop){*stop, placed->thread, stops.count});
    if (!stops.count)
        return;
    VEC_SORT(stops, compare_stops);

    struct thread_state *states = xcalloc(profile->threads.count, sizeof *states);
    const struct placed_stop *next = stops.items;
    for (uint32_t point = 0; point < profile->points.count; point++) {
        for (; next < stops.items + stops.count &&
               next->stop.time_ns <= profile->points.items[point].time_ns;
             next++) {
            struct thread_state *state = &states[next->thread];
            struct track_stop stop = next->stop;
            bool is_unknown = stop.activity == ACTIVITY_RUNNING && !stop.stack;
            state->now =
                (struct track_stop){stop.time_ns, state->now.busy_ns + stop.busy_ns,
                                    is_unknown ? unknown_stack : stacks[stop.stack], stop.activity};
            if (stop.busy_ns)
                state->active_ns = stop.time_ns;
        }
        add_point(profile, point, states);
    }
    free(states);
    VEC_FREE(stops);
}
