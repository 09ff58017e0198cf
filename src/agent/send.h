/* Writes events to a thread's ring. The caller has entered the thread. */
#pragma once

#include "agent/thread.h"
#include "wire/clock.h"

#include <sys/single_threaded.h>

uint64_t send_read_monotonic(void);

ALWAYS_INLINE uint64_t send_time(void)
{
    if (UNLIKELY(!process.uses_counter))
        return send_read_monotonic();
    return __libc_single_threaded ? counter_unordered() : counter_ordered();
}

/* Stops recording if that is because the recorder is gone. */
void send_failed(const struct thread *thread);

ALWAYS_INLINE void send_event(struct thread *thread, enum wire_kind kind, uint64_t value)
{
    struct wire_event *event = ring_reserve(&thread->writer, sizeof *event);
    if (UNLIKELY(!event)) {
        send_failed(thread);
        return;
    }
    *event = (struct wire_event){wire_head(kind, value), send_time()};
    ring_commit(&thread->writer, sizeof *event);
}

/* Sends the thread's latest stack along. */
ALWAYS_INLINE void send_call(struct thread *thread, enum wire_kind kind, uint64_t address,
                             uint64_t size)
{
    const struct kept_stack *stack = &thread->stack;
    uint32_t shared = stack->shared, fresh = stack->depth - shared;
    size_t bytes = sizeof(struct wire_call) + fresh * sizeof(uint64_t);
    struct wire_call *call = ring_reserve(&thread->writer, bytes);
    if (UNLIKELY(!call)) {
        send_failed(thread);
        return;
    }
    call->event = (struct wire_event){wire_head(kind, address), send_time()};
    call->size = size;
    call->shared = shared;
    call->fresh = fresh;
    for (uint32_t i = 0; i < fresh; i++)
        ((volatile uint64_t *)call->frames)[i] = stack->frames[shared + i]; /* not a memcpy call */
    ring_commit(&thread->writer, bytes);
}

/* Sends thread->note, up to and including the terminator at `last`. */
void send_note(struct thread *thread, enum wire_kind kind, const char *last);
