#include "agent/send.h"

#include "agent/connection.h"
#include "agent/next.h"

#include <string.h>

_Static_assert(sizeof(struct wire_call) + sizeof((struct kept_stack *)0)->frames <=
                   RING_MAX_EVENT_BYTES,
               "the deepest stack must fit in one event");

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

void send_note(struct thread *thread, enum wire_kind kind, const char *last)
{
    size_t size = ((size_t)(last - (const char *)&thread->note) + 8) & ~(size_t)7;
    struct wire_event *event = ring_reserve(&thread->writer, sizeof *event + size);
    if (!event) {
        send_failed(thread);
        return;
    }
    memcpy(event + 1, &thread->note, size);
    *event = (struct wire_event){wire_head(kind, size), send_time(thread)};
    ring_commit(&thread->writer, sizeof *event + size);
}
