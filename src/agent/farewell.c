#include "agent/farewell.h"

#include "agent/allocator.h"
#include "agent/connection.h"
#include "agent/late.h"
#include "agent/modules.h"
#include "agent/next.h"
#include "agent/send.h"

enum { WAITS = 20, WAIT_NS = 50000000 };

bool farewell_is_own_process(void)
{
    return thread_is_recording() && SYSTEM_CALL(SYS_getpid) == process.identity.pid;
}

void farewell_prepare(struct thread *thread)
{
    thread->writer.ring->wants_release = true;
}

void farewell_wait(struct thread *thread)
{
    _Atomic uint32_t *wants_release = &thread->writer.ring->wants_release;
    wire_wake_recorder(connection.control);
    int waits = thread->writer.never_waits ? 0 : WAITS;
    for (int i = 0; i < waits && *wants_release && !wire_recorder_is_gone(connection.control); i++)
        futex_wait(wants_release, true, WAIT_NS);
}

static void send_exit(struct caller caller, size_t allocator_bytes)
{
    if (!farewell_is_own_process())
        return;
    timer_flush();
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return;
    modules_look_for_namespaces();
    farewell_prepare(thread);
    send_event(thread, WIRE_EXIT, allocator_bytes);
    farewell_wait(thread);
    thread_leave(thread);
}

static void report_exit(struct caller caller, size_t allocator_bytes)
{
    send_exit(caller, allocator_bytes);
    if (JOINS_LATE)
        late_before_exit();
}

/* Recording goes on after this, for the destructors that remain. */
__attribute__((destructor)) static void at_exit(void)
{
    /* A lock may be held for good after a fork, or when a handler exits from inside malloc. */
    bool may_ask = process.records_heap && farewell_is_own_process() &&
                   !process.identity.forked_from && !self.in_allocator;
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
