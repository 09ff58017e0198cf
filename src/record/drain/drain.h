/* Takes the events out of all rings, in order of time, and ends images as their processes do.
 *
 * A round reads the clock, ticks, learns which processes have died, then reads every ring's head,
 * and applies what was stamped before that time. It never waits for a thread: an event that was
 * stamped but not yet published is concurrent with everything that the round applies. */
#pragma once

#include "record/common/channel.h"
#include "record/drain/lanes.h"
#include "record/drain/pacing.h"
#include "record/resident/monitor.h"

/* A recording starts with this many unused. However many processes the drain has to watch, it
 * leaves half of them for the other threads. */
enum { DRAIN_SPARE_DESCRIPTORS = 20 };

/* Gives the latest time (CLOCK_MONOTONIC) at which a process that has died was alive, or 0. */
struct life_watcher {
    uint64_t (*last_alive_ns)(void *context, uint32_t pid);
    void *context;
};

struct drain {
    struct ledger *ledger;
    struct channel *channel;
    struct monitor *monitor;
    int deaths;                       /* an epoll set of the processes' descriptors */
    VEC(struct producer *) producers; /* one for each running image */
    struct map producers_by_id, producers_by_pid;
    bool *slots_in_use;
    VEC(struct ranked_stream) queue; /* a heap, within a round */
    VEC(struct ring_reader) strays;  /* damaged rings of ended images, whose writers may live on */
    struct digest *digest;           /* for one ring at a time */
    struct lanes lanes;
    struct pacing pacing;
    struct requests requests;
    struct life_watcher life_watcher; /* may be zeroed */
    uint64_t next_point;              /* of the timeline, by the clock's ticks; or 0 */
    uint64_t previous_horizon;
    bool nobody_is_left; /* set this when it is known, for processes whose end cannot be watched */
    bool is_control_damaged;
    bool was_cut_short; /* the latest round, for lack of memory; so no other may follow */
};

void drain_init(struct drain *drain, struct ledger *ledger, struct channel *channel,
                struct monitor *monitor);

/* Returns the most bytes that it read from one ring. */
size_t drain_round(struct drain *drain);

/* Call before long work that delays the next round: every event gets a stamp until then. */
void drain_suspend(struct drain *drain);

void drain_free(struct drain *drain);
