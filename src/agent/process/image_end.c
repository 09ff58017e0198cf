#include "agent/process/image_end.h"

#include "agent/core/connection.h"
#include "agent/core/send.h"
#include "agent/heap/allocator.h"
#include "agent/heap/rewritten_slots.h"
#include "agent/loader/next.h"
#include "agent/process/host.h"
#include "agent/timer/timer.h"

enum { WAITS = 20, WAIT_NS = 50000000 };

bool image_end_is_own_process(void)
{
    return thread_is_recording() && SYSTEM_CALL(SYS_getpid) == process.identity.pid;
}

void image_end_prepare(struct thread *thread)
{
    thread->writer.ring->wants_release = true;
}

void image_end_wait(struct thread *thread)
{
    _Atomic uint32_t *wants_release = &thread->writer.ring->wants_release;
    wire_wake_recorder(connection.control);
    int waits = thread->writer.never_waits ? 0 : WAITS;
    for (int i = 0; i < waits && *wants_release && !wire_recorder_is_gone(connection.control); i++)
        futex_wait(wants_release, true, WAIT_NS);
}

static void report_exit(struct caller caller, size_t allocator_bytes)
{
    bool is_own = image_end_is_own_process();
    if (is_own) {
        timer_flush();
        rewritten_slots_report_missed();
    }
    struct thread *thread = is_own ? thread_enter(caller) : NULL;
    if (thread) {
        image_end_prepare(thread);
        send_event(thread, WIRE_EXIT, allocator_bytes);
        image_end_wait(thread);
        thread_leave(thread);
    }
    if (agent_host.before_exit)
        agent_host.before_exit();
}

/* Recording goes on after this, for the destructors that remain. */
__attribute__((destructor)) static void at_exit(void)
{
    /* A lock may be held for good after a fork, or when a handler exits from inside malloc. */
    bool may_ask = process.heap_mode && image_end_is_own_process() &&
                   process.identity.origin == WIRE_ORIGIN_EXEC && !self.in_allocator;
    self.in_allocator = true;
    size_t allocator_bytes = may_ask ? allocator_bytes_in_use() : 0;
    self.in_allocator = false;
    report_exit(CALLER(), allocator_bytes);
}

EXPORT void _exit(int status)
{
    agent_ensure_started();
    report_exit(CALLER(), 0);
    next._exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));
