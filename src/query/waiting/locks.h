/* Who waited for whom: the metric "contention" by lock, holder and waiter, and any deadlocks. */
#pragma once

#include "query/aggregate/places.h"

/* A line, and the costliest of the stacks that end there. */
struct lock_party {
    struct place place;
    struct call call;
};

struct lock_pair {
    struct lock_party waiter;
    int64_t value;
};

struct held_stack {
    uint32_t stack;
    int64_t value;
};

/* A lock as it is held at one line. Locks without a name count as one. */
struct lock_holding {
    const char *lock; /* "" unless it is a global */
    struct lock_party holder;
    bool is_holder_known;
    /* What the holder itself mostly waited for; WAIT_OTHER also if it was running. */
    enum wait_kind holder_wait;
    int64_t value;
    VEC(struct held_stack) stacks;
    VEC(struct lock_pair) pairs; /* the costliest first */
};

struct stuck_thread {
    const struct profile_wait *wait;
    const struct profile_thread *thread;
    struct lock_party party;
};

struct deadlock {
    const struct profile_process *process;
    VEC(struct stuck_thread) threads; /* in a cycle, each waits for the next */
    bool is_cycle;
};

struct locks {
    const struct query *query;
    bool is_known; /* the profile has the metric */
    int64_t total;
    VEC(struct lock_holding) holdings; /* the costliest first */
    VEC(struct deadlock) deadlocks;
};

/* The query's filters choose among the holders. Deadlocks go by its processes and its span alone.
 */
struct locks locks_build(const struct query *query);
void locks_free(struct locks *locks);

/* The holding for which that line waited longest; or NULL. */
const struct lock_holding *locks_main_holder(const struct locks *locks, const struct place *waiter);

/* Whether a thread at that line is in one of the deadlocks. */
bool locks_is_stuck_at(const struct locks *locks, const struct place *place);
