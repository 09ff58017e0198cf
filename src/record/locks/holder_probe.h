/* Takes the stack of a running thread while it holds a lock, without stopping it.
 *
 * A CPU sample cannot show whether the lock was held. So a watchpoint is set on the lock's owner
 * first. If the thread's next write to that is a release, it has held the lock since, and a sample
 * from before that write counts. If there was no time for one, the release itself does. */
#pragma once

#include "record/cpu/events.h"
#include "record/locks/wait_cause.h"

struct holder_probe {
    struct perf_events events; /* with no ring once it is closed */
    struct wait_cause lock;
    uint32_t owner; /* the thread's tid in its own namespace */
    pid_t tid;
};

enum probe_result {
    PROBE_PENDING,
    PROBE_HELD,
    PROBE_MISSED, /* the thread had let go. The stack, if any, is where it next took the lock */
};

struct probe_inputs {
    struct lock_symbols *symbols;
    struct address_space *space; /* the thread's */
    struct stack_tree *tree;
    uint64_t *frames; /* room for one walk */
};

static inline bool holder_probe_is_open(const struct holder_probe *probe)
{
    return probe->events.rings.count;
}

/* Unless it is pending, this closes the probe and sets `stack` to a node of the tree, or to 0. */
enum probe_result holder_probe_read(struct holder_probe *probe, const struct probe_inputs *inputs,
                                    uint32_t *stack);
