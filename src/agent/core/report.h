/* What hooks call to report an event. Each is safe in a signal handler. */
#pragma once

#include "agent/core/send.h"

void report_allocation(struct caller caller, uintptr_t block, size_t size);

/* Any struct wire_event. */
void report_event(struct caller caller, enum wire_kind kind, uint64_t value);

/* Any struct wire_call, with the caller's stack or without one; if the heap is recorded. */
void report_call(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size);
void report_range(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size);

/* As report_call, for a thread that has been entered. */
void report_entered_call(struct thread *thread, struct caller caller, enum wire_kind kind,
                         uintptr_t address, size_t size);

/* Only the checking agent has this: compares a stack, root first, with another unwinder's. */
void check_stack(const uint64_t *frames, size_t depth, struct caller caller, enum wire_kind kind);

/* This and the next leave the thread. `slot` is the guess that failed. */
void report_unknown_allocation(struct caller caller, uintptr_t block, size_t size,
                               struct thread *thread, unsigned slot);

ALWAYS_INLINE void report_entered_allocation(struct thread *thread, struct caller caller,
                                             uintptr_t block, size_t size)
{
    unsigned slot = known_stacks_guess(&thread->known, caller);
    if (!known_stacks_holds(&thread->known, slot, caller)) {
        report_unknown_allocation(caller, block, size, thread, slot);
        return;
    }
#ifdef CAIRN_CHECK_STACKS
    uint64_t frames[KNOWN_MAX_WORDS];
    check_stack(frames, known_stacks_frames(&thread->known, slot, frames), caller, WIRE_ALLOCATE);
#endif
    send_known_allocation(thread, slot, block, size);
    thread_leave(thread);
}

/* As thread_try_enter, and NULL too unless sending so many bytes is quick. */
ALWAYS_INLINE struct thread *report_try_enter(struct caller caller, size_t bytes)
{
    struct thread *thread = thread_try_enter(caller);
    if (UNLIKELY(!thread) || send_is_quick(thread, bytes))
        return thread;
    thread_leave(thread);
    return NULL;
}

/* As report_allocation, with the usual case in line. */
ALWAYS_INLINE void report_allocation_quickly(struct caller caller, uintptr_t block, size_t size)
{
    struct thread *thread = report_try_enter(caller, sizeof(struct wire_known_call));
    if (LIKELY(thread))
        report_entered_allocation(thread, caller, block, size);
    else
        report_allocation(caller, block, size);
}

/* The usual case of a WIRE_FREE. False if it needs report_event. */
ALWAYS_INLINE bool report_free_quickly(struct caller caller, uintptr_t block)
{
    struct thread *thread = report_try_enter(caller, sizeof(struct wire_event));
    if (UNLIKELY(!thread))
        return false;
    send_event(thread, WIRE_FREE, block);
    thread_leave(thread);
    return true;
}
