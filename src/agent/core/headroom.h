/* Where a writer never waits, a ring that fills up drops first what is missed least. So there is
 * still room for an event whose loss would last, such as a free, a resume or a module. */
#pragma once

#include "agent/core/send.h"

/* The bytes that must be free before an event is sent; in a ring that is still small, a part. */
enum { SMALL_HEADROOM_DIVISOR = 16 };
enum headroom {
    HEADROOM_TO_ADD = 32 << 10,     /* for what adds to a figure, or begins something */
    HEADROOM_TO_RELEASE = 16 << 10, /* for a release that is sent whether or not its block was */
};

ALWAYS_INLINE bool headroom_is_in_ring(struct ring_writer *writer, enum headroom bytes)
{
    return ring_reserve(writer, ring_buffer(writer) ? bytes : bytes / SMALL_HEADROOM_DIVISOR);
}

/* If not, the event has been counted as lost. The caller has entered the thread. */
ALWAYS_INLINE bool headroom_is_left(struct thread *thread, enum headroom bytes)
{
    if (!thread->writer.never_waits || headroom_is_in_ring(&thread->writer, bytes))
        return true;
    send_failed(thread);
    return false;
}

/* As thread_enter, and NULL too if there is no headroom. */
ALWAYS_INLINE struct thread *headroom_enter(struct caller caller, enum headroom bytes)
{
    struct thread *thread = thread_enter(caller);
    if (!thread || headroom_is_left(thread, bytes))
        return thread;
    thread_leave(thread);
    return NULL;
}
