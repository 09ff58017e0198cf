/* What hooks call to report an event. Each is safe in a signal handler. */
#pragma once

#include "agent/thread.h"

/* Starts the agent if need be, in the same test. */
ALWAYS_INLINE bool heap_is_recorded(void)
{
    if (LIKELY(process.records_heap))
        return true;
    agent_ensure_started();
    return process.records_heap;
}

void report_allocation(struct caller caller, uintptr_t block, size_t size);
void report_free(struct caller caller, uintptr_t block);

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
