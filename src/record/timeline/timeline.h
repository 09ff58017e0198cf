/* The points of a recording, cut as the ledger's events pass them. They come from the clock
 * (grid.h), from the bytes allocated and freed, and from marks. Each kind is thinned as it grows,
 * and a point that goes is merged into the next, which keeps the higher figures. */
#pragma once

#include "os/procfs.h"
#include "profile/profile.h"
#include "record/common/clock.h"
#include "record/timeline/history.h"

enum { TIMELINE_MAX_MARKS = 256, TIMELINE_MAX_COUNTERS = 64 };

/* Kinds of memory, each with a peak of its own. */
enum space { SPACE_HEAP, SPACE_MAPPED, SPACE_FILES, SPACE_FIRST_POOL, SPACES = 32 };

/* How much memory of one kind is held, by a process image or by the whole tree. */
struct level {
    uint64_t live, peak;
    uint64_t high;       /* the highest since the timeline's last point, if it follows this level */
    uint64_t peak_time;  /* ticks */
    uint32_t peak_stack; /* that took it there */
    uint32_t peak_tally; /* and the number of that stack's tally */
};

/* `stack` and `tally` are read only at a new peak. */
static inline void level_raise(struct level *level, uint64_t bytes, uint64_t time,
                               const uint32_t *stack, const uint32_t *tally)
{
    uint64_t live = level->live += bytes;
    if (live <= level->high)
        return;
    level->high = live;
    if (live > level->peak)
        *level = (struct level){live, live, live, time, *stack, *tally};
}

struct kept_point {
    struct profile_point point; /* without RSS, CPU time and the busiest thread */
    uint64_t serial;            /* counts all points ever cut, from 1 */
    uint64_t ticks;
    uint64_t byte_step;  /* the widest step of the axis of bytes that it is on; or 0 */
    char *mark;          /* or NULL */
    enum space pool;     /* that was highest here */
    uint64_t pool_bytes; /* what it held; 0 if the point is not kept for that */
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

    uint64_t due_traffic; /* bytes allocated plus freed, at which the ledger next checks */
    uint64_t next_traffic, next_ns;
    uint64_t step_ns, byte_step;
    uint64_t serial; /* of the next point */
    VEC(struct kept_point) instants;
    uint64_t heap_before,
        mapped_before; /* the highest since the last point that the levels no longer know */
    uint64_t pool_tops[SPACES]; /* the highest kept since the last other point that has the heap */
    size_t outdone_tops;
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

/* Call before a space shrinks. Its highest instants become points, so its peak in any range is
 * exact. For the heap that is too slow, except where much goes at once. */
void timeline_before_fall(struct running_timeline *timeline, struct level tree[SPACES],
                          const struct clock *clock, uint64_t now, enum space pool);

/* As if nothing had been allocated or mapped so far. */
void timeline_forget_memory(struct running_timeline *timeline);

/* Call before the tree's peaks start afresh. */
void timeline_keep_highs(struct running_timeline *timeline, const struct level tree[SPACES]);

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

/* Adds the points, marks and readings to a profile, and sets its duration. `now` is in ticks. */
void points_add(const struct running_timeline *timeline, const struct level tree[SPACES],
                const struct clock *clock, uint64_t now, struct profile *profile);

/* Completes the points, once the profile has its usage and its changes. */
void points_complete(struct profile *profile);

struct usage_reading {
    uint64_t time_ns;                  /* since the recording began */
    struct rss_parts rss, highest_rss; /* then, and since the reading before */
    uint64_t cpu_ns;                   /* so far */
};

typedef VEC(struct usage_reading) usage_series;

/* Merges neighbours, so the series stays bounded. Times never go back. */
void usage_add(usage_series *series, struct usage_reading reading);

/* Gives the profile's points their RSS, and their CPU time by interpolation. */
void usage_fill(const usage_series *series, struct profile *profile);

struct track_stop {
    uint64_t time_ns; /* since the recording began */
    uint64_t busy_ns; /* on a CPU since the stop before */
    uint32_t stack;   /* 0: unknown */
    enum profile_activity activity;
};

/* Where a thread has been. A zeroed one is empty. */
struct track {
    VEC(struct track_stop) stops;
    uint64_t step_ns;
};

void track_add(struct track *track, struct track_stop stop);

static inline bool track_follows(const struct track *later, const struct track *earlier)
{
    return !later->stops.count || !earlier->stops.count ||
           later->stops.items[0].time_ns >= earlier->stops.items[earlier->stops.count - 1].time_ns;
}

/* Gives a CPU sample, which comes a moment late, to the latest running stops without a stack. */
void track_fill_in(struct track *track, uint32_t stack);
