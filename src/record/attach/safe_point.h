/* Whether a held thread may call dlopen and the agent from where it stands. It must hold no lock
 * that these take, and be in the middle of nothing that they use. */
#pragma once

#include "os/hold.h"
#include "record/attach/loaded_code.h"
#include "record/remote/address_space.h"

/* Why it may not. */
enum hazard {
    HAZARD_NONE,
    HAZARD_TRANSFER, /* see thread_should_not_be_held */
    HAZARD_OTHER_CALL,
    HAZARD_BROKEN_STACK,
    HAZARD_SMALL_STACK,
    HAZARD_SIGNAL_HANDLER,
    HAZARD_LOADER,
    HAZARD_ALLOCATOR,
    HAZARD_LIBC,
    HAZARD_OWN_MALLOC,
    HAZARD_AGENT,
    HAZARD_LOADER_BUSY, /* in another thread */
    HAZARDS,
};

/* The address space must have its files loaded, since the thread waits meanwhile. */
enum hazard safe_point_check(const struct held_thread *thread, const struct loaded_code *code,
                             struct address_space *space);

/* Whether a thread that is blocked in this call waits for work, as opposed to for a lock. */
bool call_is_idle_wait(const struct thread_call *call);

/* Completes "its threads were ...". */
const char *hazard_describe(enum hazard hazard);
