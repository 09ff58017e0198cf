/* Writes events to a thread's ring. The caller has entered the thread. */
#pragma once

#include "agent/core/thread.h"
#include "wire/clock.h"

uint64_t send_read_monotonic(void);

ALWAYS_INLINE uint64_t send_time(const struct thread *thread)
{
    if (UNLIKELY(thread->stamping == STAMP_MONOTONIC))
        return send_read_monotonic();
    return LIKELY(thread->stamping == STAMP_UNORDERED) ? counter_unordered() : counter_ordered();
}

/* Whether so many bytes can be stamped and sent without a call. The compiler then leaves those
 * calls out of the functions below, and with them the saving of registers. */
ALWAYS_INLINE bool send_is_quick(const struct thread *thread, size_t bytes)
{
    return LIKELY(ring_has_room(&thread->writer, bytes)) &&
           LIKELY(thread->stamping != STAMP_MONOTONIC);
}

/* Counts the loss if the ring was full, and stops recording if the recorder is gone. */
void send_failed(struct thread *thread);

ALWAYS_INLINE void send_event(struct thread *thread, enum wire_kind kind, uint64_t value)
{
    struct wire_event *event = ring_reserve(&thread->writer, sizeof *event);
    if (UNLIKELY(!event)) {
        send_failed(thread);
        return;
    }
    *event = (struct wire_event){wire_head(kind, value), send_time(thread)};
    ring_commit(&thread->writer, sizeof *event);
}

ALWAYS_INLINE void send_known_allocation(struct thread *thread, unsigned slot, uint64_t address,
                                         uint64_t size)
{
    struct wire_known_call *call = ring_reserve(&thread->writer, sizeof *call);
    if (UNLIKELY(!call)) {
        send_failed(thread);
        return;
    }
    *call = (struct wire_known_call){{wire_head(WIRE_ALLOCATE_KNOWN, address), send_time(thread)},
                                     size << 8 | slot};
    ring_commit(&thread->writer, sizeof *call);
}

enum { FRAMES_AT_ONCE = 4, FRAMES_PER_EVENT = 256 };

/* Sends the outer frames of the latest stack, until the rest fit in an event and there is room for
 * that. False if not. */
bool send_make_room_for_call(struct thread *thread);

static inline size_t send_room_for_call(uint32_t fresh)
{
    return sizeof(struct wire_call) + ((size_t)fresh + FRAMES_AT_ONCE) * sizeof(uint64_t);
}

/* Sends the thread's latest stack along. */
ALWAYS_INLINE void send_call(struct thread *thread, enum wire_kind kind, uint64_t address,
                             uint64_t size)
{
    const struct kept_stack *stack = &thread->stack;
    uint32_t shared = stack->shared, fresh = stack->depth - shared;
    if (UNLIKELY(!ring_has_room(&thread->writer, send_room_for_call(fresh)))) {
        if (!send_make_room_for_call(thread))
            return;
        shared = stack->shared;
        fresh = stack->depth - shared;
    }
    size_t bytes = sizeof(struct wire_call) + fresh * sizeof(uint64_t);
    const uint64_t *frames = stack->frames + shared;
    struct wire_call *call = ring_next(&thread->writer);
    call->event = (struct wire_event){wire_head(kind, address), send_time(thread)};
    call->size = size;
    call->shared = shared;
    call->fresh = fresh;
    /* Copying too many spares a mispredicted branch. */
    size_t copied = 0;
    do {
#pragma GCC unroll 8
        for (size_t i = copied; i < copied + FRAMES_AT_ONCE; i++)
            ((volatile uint64_t *)call->frames)[i] = frames[i];
        copied += FRAMES_AT_ONCE;
    } while (copied < fresh);
    ring_commit(&thread->writer, bytes);
}

/* Sends thread->metadata, up to and including the terminator at `last`. */
void send_metadata(struct thread *thread, enum wire_kind kind, const char *last);
