/* A hold is a thread's having a lock for which others wait. Their time goes to its stack. That is
 * known at once for a holder that is blocked. Any other has to be asked for, and until the answer
 * comes the time is a debt. */
#pragma once

#include "record/locks/holder_probe.h"

/* The time between two polls, since the recording began. */
struct poll_stretch {
    uint64_t from_ns, to_ns;
};

struct debt {
    uint32_t wait;   /* its number in the tracker's table */
    uint32_t waiter; /* its known_tid */
    uint64_t ns;
    struct poll_stretch stretch;
};

struct hold {
    unsigned references;
    pid_t pid;        /* of the waiters' process */
    uint64_t address; /* of the lock there */
    pid_t holder_pid;
    uint32_t holder;   /* its known_tid; 0: unknown */
    uint32_t stack;    /* 0 while the hold is open */
    struct hold *heir; /* a reference to the one that takes its debts; or NULL */

    /* While it is open. */
    uint64_t opened_ns;
    VEC(struct debt) debts;
    uint64_t question; /* the serial of one to the agent; or 0 */
    struct holder_probe probe;
    unsigned misses;
    /* In case none succeeds: where the thread was last sampled with this lock, or else where it has
     * since taken it. */
    uint32_t sampled_stack, acquiring_stack;
};

struct wall_tracker;
struct wall_process;

/* The caller has a reference. With a stack of 0 the hold is open. */
struct hold *hold_new(struct wall_tracker *tracker, struct hold fields);

/* Makes `*slot` refer to another. Either may be NULL. */
void hold_assign(struct hold **slot, struct hold *hold);

/* An open one; or NULL. */
struct hold *holds_find(const struct wall_tracker *tracker, pid_t pid, uint64_t address,
                        uint32_t holder);

/* Books the time, now or when the hold is closed. */
void hold_charge(struct wall_tracker *tracker, struct hold *hold, struct debt debt);

/* For an open hold whose holder was not seen at all: its debts go to the next that is. */
void hold_pass_on(struct wall_tracker *tracker, struct hold *hold, struct hold *heir);

/* Closes those whose answer has come, or is overdue. */
void holds_collect(struct wall_tracker *tracker);

/* Closes those of a process, before its image ends. */
void holds_end(struct wall_tracker *tracker, const struct wall_process *process);
