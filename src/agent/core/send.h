/* Writes events to a thread's ring. The caller has entered the thread. */
#pragma once

#include "agent/core/thread.h"

uint64_t send_read_monotonic(void);

/* Counts the loss if the ring was full, and stops recording if the recorder is gone. */
void send_failed(struct thread *thread);

/* What an event of so many bytes needs, with its stamp. */
#define SEND_ROOM(bytes) (sizeof(struct wire_event) + (bytes))

/* Begins an event, for which there must be room. `bytes` bounds its effect on the heap. */
ALWAYS_INLINE void *send_begin(struct thread *thread, enum wire_kind kind, uint64_t value,
                               uint64_t bytes)
{
    return stamper_begin(&thread->stamper, &thread->writer, kind, value, bytes);
}

ALWAYS_INLINE bool send_reserve(struct thread *thread, size_t size)
{
    if (LIKELY(ring_has_room(&thread->writer, SEND_ROOM(size))) ||
        ring_make_room(&thread->writer, SEND_ROOM(size)))
        return true;
    send_failed(thread);
    return false;
}

ALWAYS_INLINE void send_event(struct thread *thread, enum wire_kind kind, uint64_t value)
{
    if (!send_reserve(thread, sizeof(struct wire_event)))
        return;
    send_begin(thread, kind, value, kind == WIRE_MOVE_BEGIN ? 0 : STAMPER_ANY_BYTES);
    ring_commit(&thread->writer, sizeof(struct wire_event));
}

/* The next two call nothing. They are false, with nothing sent, if the event needs a stamp. */

/* The block has at most `bytes`. */
ALWAYS_INLINE bool send_free_quickly(struct thread *thread, uint64_t address, uint64_t bytes)
{
    struct ring_writer *writer = &thread->writer;
    uint64_t head = writer->head;
    if (UNLIKELY(!stamper_may_skip(&thread->stamper, head, address, bytes, false)))
        return false;
    *(uint64_t *)ring_place(writer, head) = wire_head(WIRE_FREE, address);
    ring_commit_up_to(writer, head + sizeof(struct wire_event));
    return true;
}

ALWAYS_INLINE bool send_known_quickly(struct thread *thread, unsigned slot, uint64_t address,
                                      uint64_t size)
{
    struct ring_writer *writer = &thread->writer;
    uint64_t head = writer->head;
    if (UNLIKELY(!stamper_may_skip(&thread->stamper, head, address, size, true)))
        return false;
    struct wire_known_call *call = ring_place(writer, head);
    *call = (struct wire_known_call){{wire_head(WIRE_ALLOCATE_KNOWN, address)},
                                     size << WIRE_KNOWN_BITS | slot};
    ring_commit_up_to(writer, head + sizeof *call);
    return true;
}

enum { FRAMES_AT_ONCE = 4, FRAMES_PER_EVENT = 256 };

/* Sends the outer frames of the latest stack, until the rest fit in an event and there is room for
 * that. False if not. */
bool send_make_room_for_call(struct thread *thread);

static inline size_t send_room_for_call(uint32_t fresh)
{
    return SEND_ROOM(sizeof(struct wire_call) +
                     ((size_t)fresh + FRAMES_AT_ONCE) * sizeof(uint64_t));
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
    struct wire_call *call =
        send_begin(thread, kind, address, kind == WIRE_ALLOCATE ? size : STAMPER_ANY_BYTES);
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
