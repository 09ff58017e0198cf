/* Where a thread has been. It keeps one stop at most for each step of the timeline's grid, so its
 * size does not follow the length of the run. Times are nanoseconds since the recording began. */
#include "record/timeline/timeline.h"

#include "record/timeline/grid.h"

/* A step holds what comes after one point of the grid, up to and including the next. */
static uint64_t step_of(const struct track *track, const struct track_stop *stop)
{
    return (stop->time_ns + track->step_ns - 1) / track->step_ns;
}

static void append(struct track *track, struct track_stop stop)
{
    struct track_stop *last = VEC_LAST(track->stops);
    if (last && stop.time_ns < last->time_ns)
        stop.time_ns = last->time_ns;
    if (last && !stop.busy_ns && stop.activity == last->activity && stop.stack == last->stack)
        return;
    if (last && step_of(track, last) == step_of(track, &stop)) {
        stop.busy_ns += last->busy_ns;
        *last = stop;
    } else {
        VEC_PUSH(track->stops, stop);
    }
}

void track_add(struct track *track, struct track_stop stop)
{
    uint64_t step_ns = grid_step_ns(stop.time_ns);
    if (step_ns > track->step_ns) {
        track->step_ns = step_ns;
        size_t count = track->stops.count;
        track->stops.count = 0;
        for (size_t i = 0; i < count; i++)
            append(track, track->stops.items[i]);
    }
    append(track, stop);
}

void track_fill_in(struct track *track, uint32_t stack)
{
    enum { LATE_NS = 50000000 };
    struct track_stop *stops = track->stops.items;
    for (size_t i = track->stops.count;
         i-- && stops[i].activity == ACTIVITY_RUNNING && !stops[i].stack &&
         stops[track->stops.count - 1].time_ns - stops[i].time_ns < LATE_NS;)
        stops[i].stack = stack;
}
