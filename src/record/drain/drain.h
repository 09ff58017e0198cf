/* Takes the events out of all rings, in order of time, and ends images as their processes do.
 *
 * A round reads the clock, then learns which processes have died, then reads every ring's head, and
 * applies what was stamped before that time. It never waits for a thread: an event that was stamped
 * but not yet published is concurrent with everything that the round applies. */
#pragma once

#include "record/drain/source.h"
#include "record/resident/monitor.h"
#include "record/system/channel.h"

struct producer;
struct ranked_feed;

struct drain {
    struct ledger *ledger;
    struct channel *channel;
    struct monitor *monitor;
    int deaths;                       /* an epoll set of the processes' descriptors */
    VEC(struct producer *) producers; /* one for each running image */
    struct map producers_by_id, producers_by_pid;
    bool *slots_in_use;
    VEC(struct ranked_feed) queue;  /* a heap, within a round */
    VEC(struct ring_reader) strays; /* damaged rings of ended images, whose writers may live on */
    struct requests requests;
    uint64_t next_point; /* of the timeline, by the clock's ticks; or 0 */
    uint64_t previous_horizon;
    bool nobody_is_left; /* set this when it is known, for processes whose end cannot be watched */
    bool is_control_damaged;
};

void drain_init(struct drain *drain, struct ledger *ledger, struct channel *channel,
                struct monitor *monitor);

/* Returns the most bytes that it read from one ring. */
size_t drain_round(struct drain *drain);

void drain_free(struct drain *drain);
