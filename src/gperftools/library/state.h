/* What the library knows of its own process, and the lock that guards it.
 *
 * The library keeps the agent's rules, but for three: it takes this one lock, it starts a process,
 * and it writes to stderr what gperftools would. None of that happens until it is asked. */
#pragma once

#include "agent/common/agent.h"
#include "wire/mailbox.h"

/* In pages of its own, which the kernel zeroes for a forked child. */
extern HIDDEN struct state {
    _Alignas(LARGEST_PAGE) _Atomic uint32_t lock;
    _Atomic uint32_t pid; /* 0 until the lock is first taken */
    uint64_t signal_mask; /* these two are the holder's, to be restored */
    int error_number;
    bool is_forked;

    struct mailbox *mailbox; /* NULL while there is no recorder */
    pid_t recorder, reaper;
    bool uses_timers;

    _Atomic bool cpu_is_on, heap_is_on;
    time_t cpu_start_time;
    char cpu_name[PATH_MAX], heap_prefix[PATH_MAX]; /* as given */
    unsigned toggled_runs;
    uint32_t dumps;      /* by earlier recorders */
    char name[PATH_MAX]; /* room for one that is being made, off a handler's stack */
} state;

/* What a forked child keeps. */
extern HIDDEN struct inherited {
    bool cpu_is_automatic, heap_is_automatic;  /* running because the environment asked */
    _Atomic bool may_not_launch, may_not_call; /* a seccomp filter could kill the program for it */
} inherited;

/* Takes the lock with every signal blocked, so that a handler may call the library too. False,
 * and the lock is not taken, in a vfork child and where no system call is safe. */
bool state_lock(void);
void state_unlock(void);
