/* The points of a recording, cut as the ledger's events pass them. They come from the clock
 * (grid.h), from the bytes allocated and freed, and from marks. Each kind is thinned as it grows,
 * and a point that goes is merged into the next, which keeps the higher figures. */
#pragma once

#include "profile/profile.h"
#include "record/system/clock.h"
#include "record/timeline/history.h"
#include "record/timeline/level.h"

enum { TIMELINE_MAX_MARKS = 256, TIMELINE_MAX_COUNTERS = 64 };

struct kept_point {
    struct profile_point point; /* without RSS, CPU time and the busiest thread */
    uint64_t serial;            /* counts all points ever cut, from 1 */
    uint64_t ticks;
    uint64_t byte_step; /* the widest step of the axis of bytes that it is on; or 0 */
    char *mark;         /* or NULL */
};

struct counter {
    char *name;
    struct history *history; /* stamped with serials */
    struct history_entry present;
};

struct running_timeline {
    int64_t bytes_left; /* until `due_traffic` */
    uint64_t allocs;
    uint64_t epoch; /* stamps changes of memory: the first serial since a point that had them all */

    uint64_t
        due_traffic; /* at which the ledger next looks at it; traffic is allocated plus freed */
    uint64_t next_traffic, next_ns;
    uint64_t step_ns, byte_step;
    uint64_t serial; /* of the next point */
    VEC(struct kept_point) instants;
    size_t mark_count;
    uint64_t dropped_marks, dropped_readings;
    VEC(struct counter) counters;
    struct found_epoch *found; /* spares timeline_find_epoch its search */
};

void running_timeline_init(struct running_timeline *timeline);
void running_timeline_free(struct running_timeline *timeline);

static inline uint64_t timeline_traffic(const struct running_timeline *timeline)
{
    return timeline->due_traffic - (uint64_t)timeline->bytes_left;
}

/* Cuts the points of the clock up to a time, and returns that of the next. Both are ticks. */
uint64_t timeline_pass_time(struct running_timeline *timeline, struct level tree[SPACES],
                            const struct clock *clock, uint64_t now);

/* For when `bytes_left` has run out. Sets it again, to at most `most_bytes`. */
void timeline_pass_bytes(struct running_timeline *timeline, struct level tree[SPACES],
                         const struct clock *clock, uint64_t now, uint64_t most_bytes);

void timeline_mark(struct running_timeline *timeline, struct level tree[SPACES],
                   const struct clock *clock, uint64_t now, const char *name);
void timeline_count(struct running_timeline *timeline, const char *name, int64_t value);

/* The point that would be cut now, with the flags of a profile's last. */
struct kept_point timeline_present(const struct running_timeline *timeline,
                                   const struct level tree[SPACES], const struct clock *clock,
                                   uint64_t now);

/* The index of the first point from a serial on that has all the flags, or else their number. */
size_t timeline_find(const struct running_timeline *timeline, uint64_t serial, uint32_t flags);

/* The same for an epoch and POINT_HAS_HEAP; quick, as histories ask for a few again and again. */
size_t timeline_find_epoch(const struct running_timeline *timeline, uint64_t epoch);
