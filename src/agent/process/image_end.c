#include "agent/process/image_end.h"

#include "agent/core/connection.h"
#include "agent/core/send.h"
#include "agent/heap/allocator.h"
#include "agent/heap/rewritten_slots.h"
#include "agent/loader/next.h"
#include "agent/process/host.h"
#include "agent/process/late_faults.h"
#include "agent/timer/timer.h"
#include "agent/waiting/scan_wait.h"

#include <sys/auxv.h>

enum { WAITS = 20, WAIT_NS = 50000000 };

bool image_end_is_own_process(void)
{
    return thread_is_recording() && SYSTEM_CALL(SYS_getpid) == process.identity.pid;
}

/* Most of the agent's page faults are in its rule cache, and too few for sampling to find. Each
 * page has two, since it is read before it is written. */
static void count_own_faults(void)
{
    struct image *image = process.image;
    uint32_t pages = (uint32_t)rule_cache_count_pages(&image->rules, getauxval(AT_PAGESZ));
    uint32_t before = image->counted_pages;
    if (pages > before && atomic_compare_exchange_strong(&image->counted_pages, &before, pages))
        connection.control->own_faults += 2 * (uint64_t)(pages - before);
}

void image_end_prepare(struct thread *thread)
{
    count_own_faults();
    thread->writer.ring->wants_release = RELEASE_WANTED;
}

/* A scan takes as long as it takes, and one that must be made may come after other processes'. */
static bool is_asked_for_patience(const struct thread *thread, uint32_t wish)
{
    const struct ring_writer *writer = &thread->writer;
    return wish == RELEASE_READY_TO_SCAN ||
           (scan_wait.mode >= SCAN_AT_END && writer->ring->tail != writer->head &&
            !writer->abandoned);
}

/* The last two are as for scan_wait_begin. */
static void wait_for_release(struct thread *thread, struct caller caller, bool is_in_exit)
{
    _Atomic uint32_t *wants_release = &thread->writer.ring->wants_release;
    wire_wake_recorder(connection.control);
    int waits = thread->writer.never_waits ? 0 : WAITS;
    for (uint32_t wish;
         waits && (wish = *wants_release) && !wire_recorder_is_gone(connection.control);
         waits -= !is_asked_for_patience(thread, wish)) {
        if (wish == RELEASE_AFTER_SCAN) {
            scan_wait_begin(thread, caller, is_in_exit);
            atomic_compare_exchange_strong(wants_release, &wish, RELEASE_READY_TO_SCAN);
            wire_wake_recorder(connection.control);
            wish = RELEASE_READY_TO_SCAN;
        }
        futex_wait(wants_release, wish, WAIT_NS);
    }
    scan_wait_end();
}

NOINLINE void image_end_wait(struct thread *thread)
{
    wait_for_release(thread, CALLER(), false);
}

static void report_exit(struct caller caller, size_t allocator_bytes, bool is_in_exit)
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
        late_faults_set_waiting(true);
        wait_for_release(thread, caller, is_in_exit);
        late_faults_set_waiting(false);
        thread_leave(thread);
    }
    if (agent_host.before_exit)
        agent_host.before_exit();
}

static size_t ask_allocator(void)
{
    /* A lock may be held for good after a fork, or when a handler exits from inside malloc. */
    bool may_ask = process.heap_mode && image_end_is_own_process() &&
                   process.identity.origin == WIRE_ORIGIN_EXEC && !self.in_allocator;
    self.in_allocator = true;
    size_t allocator_bytes = may_ask ? allocator_bytes_in_use() : 0;
    self.in_allocator = false;
    return allocator_bytes;
}

static void after_destructors(__attribute__((unused)) int status,
                              __attribute__((unused)) void *argument)
{
    if (image_end_is_own_process())
        late_faults_defer();
    report_exit(CALLER(), ask_allocator(), true);
}

/* Other libraries' destructors are still to run. A scan must see what they leave, and they may wait
 * for a thread whose faults would be deferred. A handler that is added now comes after them all,
 * and takes the place of the one that calls them, so libc allocates nothing for it. Recording goes
 * on in either case. */
__attribute__((destructor)) static void at_exit(void)
{
    bool comes_last = scan_wait.mode || (!agent_host.before_exit && thread_is_recording());
    if (!comes_last || libc.on_exit(after_destructors, NULL) != 0)
        report_exit(CALLER(), ask_allocator(), false);
}

EXPORT void _exit(int status)
{
    agent_ensure_started();
    report_exit(CALLER(), 0, false);
    next._exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit"), nothrow, leaf));
