#include "agent/core/send.h"

#include "agent/core/connection.h"
#include "agent/loader/next.h"

#include <string.h>
#include <sys/param.h>

_Static_assert(SEND_ROOM(sizeof(struct wire_event) + sizeof(union wire_metadata)) + 8 <=
                   RING_SMALL_EVENT_BYTES,
               "every event must fit in a ring that cannot grow");

uint64_t send_read_monotonic(void)
{
    struct timespec now;
    libc.clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

void send_failed(struct thread *thread)
{
    if (thread->writer.never_waits && !wire_recorder_is_gone(thread->writer.control)) {
        thread->writer.control->lost_events++;
        thread->generation = THREAD_NOT_READY; /* the next stack is sent whole */
    } else if (!thread->writer.abandoned && thread->writer.control == connection.control) {
        process_stop_recording();
    }
}

bool send_make_room_for_call(struct thread *thread)
{
    struct kept_stack *stack = &thread->stack;
    /* Where no reader is waited for, pieces would only use up the headroom and then be in vain. */
    if (thread->writer.never_waits) {
        bool has_room =
            ring_reserve(&thread->writer, send_room_for_call(stack->depth - stack->shared));
        if (!has_room)
            send_failed(thread);
        return has_room;
    }
    for (;;) {
        uint32_t fresh = MIN(stack->depth - stack->shared, FRAMES_PER_EVENT);
        if (!ring_reserve(&thread->writer, send_room_for_call(fresh))) {
            send_failed(thread);
            return false;
        }
        if (stack->shared + fresh == stack->depth)
            return true;
        struct wire_call *call = send_begin(thread, WIRE_FRAMES, 0, 0);
        *call = (struct wire_call){call->event, 0, stack->shared, fresh};
        memcpy(call->frames, stack->frames + stack->shared, fresh * sizeof *call->frames);
        ring_commit(&thread->writer, sizeof *call + fresh * sizeof *call->frames);
        stack->shared += fresh;
    }
}

void send_metadata(struct thread *thread, enum wire_kind kind, const char *last)
{
    size_t size = ((size_t)(last - (const char *)&thread->metadata) + 8) & ~(size_t)7;
    if (!send_reserve(thread, sizeof(struct wire_event) + size))
        return;
    struct wire_event *event = send_begin(thread, kind, size, 0);
    memcpy(event + 1, &thread->metadata, size);
    ring_commit(&thread->writer, sizeof *event + size);
}
