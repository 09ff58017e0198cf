/* What threads waited for. A row of wall time or of contention refers to one of these. */
#pragma once

#include "base/string_table.h"

/* The frame that stands for a holder's stack in contention, where there is none. */
#define PROFILE_UNKNOWN_HOLDER "[unknown holder]"
#define PROFILE_ENDED_HOLDER "[holder has ended]"

/* Files hold the numbers. */
enum wait_kind {
    WAIT_OTHER,
    WAIT_LOCK,
    WAIT_IO,
    WAIT_EVENTS, /* in poll, epoll_wait, accept and the like */
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_CPU,
    WAIT_JOIN,
    WAIT_CONDITION, /* on any futex that is no lock and no join */
    WAIT_FILE_LOCK,
    WAIT_SIGNAL,
    WAIT_STOPPED,
    WAIT_CAIRN,
    WAIT_KINDS,
};

struct profile_wait {
    enum wait_kind kind;   /* a later release's file may give any number */
    string_id lock;        /* its name, if it is a global */
    uint32_t waiter_stack; /* for a row of contention, whose own stack is the holder's */

    /* The rest are 0 unless the wait can never end. */
    uint32_t deadlock; /* a number that its threads share */
    uint32_t tid;
    uint32_t holder_tid; /* that has the lock, or is being joined; 0: unknown */
    uint32_t has_holder_ended;
    uint64_t lock_address;
};

static inline enum wait_kind wait_known_kind(const struct profile_wait *wait)
{
    return (unsigned)wait->kind < WAIT_KINDS ? wait->kind : WAIT_OTHER;
}
