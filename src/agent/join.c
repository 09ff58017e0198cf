#include "agent/join.h"

#include "agent/common/fork_wipe.h"
#include "agent/common/own_memory.h"
#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "agent/heap/allocator.h"
#include "agent/heap/early_blocks.h"
#include "agent/heap/heap_hooks.h"
#include "agent/hooks.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/self_relocation.h"
#include "agent/process/host.h"
#include "agent/timer/running_threads.h"
#include "agent/timer/timer.h"

#include <sys/resource.h>

bool agent_started;

static char *const *program_arguments(void)
{
    return (char *const *)__libc_stack_end + 1;
}

static void prepare_hooks(void)
{
    static bool are_prepared;
    if (are_prepared)
        return;
    are_prepared = true;
    next_resolve();
    allocator_find();
    modules_start();
    process_prepare(program_arguments());
}

static void start(void)
{
    agent_started = true;
    if (agent_host.on_start)
        agent_host.on_start(program_arguments() + *(const long *)__libc_stack_end + 1);
    early_blocks_report();
}

/* A loader that is still relocating will reset the thread's variables, and must find the pages
 * that it writes to as it left them. */
static NOINLINE void start_if_loader_is_done(void)
{
    prepare_hooks();
    if (loaded_first_namespace()->r_state == RT_CONSISTENT)
        start();
}

void agent_start(void)
{
    self_relocate();
    start_if_loader_is_done();
}

/* So far, of the calling thread; 0 if it may not ask. */
static uint64_t count_faults(void)
{
    struct rusage usage = {0};
    SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

static uint64_t faults_before_join;

static bool begin_recording(const struct wire_ticket *ticket, enum wire_origin origin)
{
    agent_leave(); /* a recorder that has gone, or a parent's */
    uint32_t outer_pid;
    if (process.is_sandboxed)
        return false;
    (origin == WIRE_ORIGIN_EXEC ? call_probe_run_if_safe : call_probe_run)(ticket->filters);
    faults_before_join = origin == WIRE_ORIGIN_EXEC ? count_faults() : 0;
    if (origin == WIRE_ORIGIN_LATE)
        own_memory_gets_locked = true; /* for all that is known */
    if (!connection_open(ticket, &outer_pid))
        return false;
    connection_pass_filters_on();
    hooks_install(HOOKS_PROCESS, origin);
    announce_prepare(allocator.name);
    if (!process_start_recording(origin, outer_pid))
        return false;
    if (fork_wipe_is_by_hand())
        hooks_install(HOOKS_CLONE, origin);
    thread_announce();
    return true;
}

/* Returns false if a running thread was left without a timer. */
static bool start_timers(enum wire_origin origin, uint64_t *mask)
{
    bool is_late = origin == WIRE_ORIGIN_LATE;
    if (!hooks_install(HOOKS_SIGNALS, origin) ||
        !timer_resume(connection.control->timer_hz, is_late))
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_NO_TIMER);
    else if (is_late)
        return running_threads_start_timers(mask);
    else
        timer_start_thread(0);
    return true;
}

enum join_result agent_join(const struct wire_ticket *ticket, enum wire_origin origin,
                            unsigned sources, uint64_t *mask)
{
    if (!thread_is_recording() && !begin_recording(ticket, origin))
        return JOIN_FAILED;
    if (sources & SOURCE_HEAP && connection.control->records_heap && !process.heap_mode) {
        hooks_install(HOOKS_LINKED, origin);
        hooks_install(HOOKS_HEAP, origin);
        heap_hooks_start();
    }
    if (sources & SOURCE_API)
        hooks_install(HOOKS_API, origin);
    bool has_timers =
        !(sources & SOURCE_TIMERS) || !connection.control->timer_hz || start_timers(origin, mask);
    if (connection.control->counts_calls) /* last, so that none of the joining is counted */
        hooks_install(HOOKS_COUNTING, origin);
    if (!has_timers)
        return JOIN_MISSED_THREADS;
    if (faults_before_join)
        connection.control->own_faults += count_faults() - faults_before_join;
    faults_before_join = 0;
    return JOIN_DONE;
}

void agent_leave(void)
{
    thread_is_recording(); /* notices a fork */
    if (!connection.is_open || process.is_sandboxed)
        return;
    timer_pause();
    heap_hooks_stop();
    process_stop_recording();
    connection_close();
}

__attribute__((constructor)) static void construct(void)
{
    prepare_hooks();
    if (!agent_started)
        start();
}

/* AddressSanitizer ends a program in which it is not the first library, unless told not to. */
EXPORT const char *__asan_default_options(void);
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
