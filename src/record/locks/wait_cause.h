/* Tells from outside what a blocked thread waits for, and who holds a lock. */
#pragma once

#include "os/procfs.h"
#include "record/locks/lock_symbols.h"

enum lock_type {
    LOCK_OPAQUE, /* it keeps no owner */
    LOCK_MUTEX,
    LOCK_RWLOCK,
    LOCK_STREAM, /* of a FILE */
    LOCK_RUST,   /* it keeps none either, but is released by a call that the agent sees */
};

struct wait_cause {
    enum wait_kind kind;
    /* The rest are for waits on a futex. */
    bool is_timed;
    bool is_shared; /* another process may end it */
    enum lock_type type;
    uint64_t address; /* of the lock */
    uint32_t joined;  /* a tid in the thread's own namespace */
};

/* `walk` has the stack of the thread `tid`. Any WAIT_JOIN is only likely until the caller has found
 * the thread that is joined. */
struct wait_cause wait_cause_find(struct lock_symbols *symbols, struct address_space *space,
                                  pid_t tid, const struct thread_call *call,
                                  const struct walk *walk);

struct lock_owner {
    uint32_t tid;     /* in its own namespace; 0 if the lock is free, or does not say */
    bool has_readers; /* which a rwlock only counts */
    /* The word that has this value from when the owner takes the lock until it lets go. */
    uint64_t address;
    uint32_t value;
};

/* False if the lock's memory is gone. */
bool lock_read_owner(pid_t tid, const struct wait_cause *lock, struct lock_owner *owner);
