#include "agent/api.h"

#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/headroom.h"
#include "agent/core/report.h"
#include "agent/core/send.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"
#include "agent/waiting/ask_recorder.h"
#include "agent/waiting/scan_wait.h"

#include <cairn.h>

static void report_message(struct caller caller, enum wire_kind kind, int64_t value,
                           const char *text)
{
    struct thread *thread = headroom_enter(caller, HEADROOM_TO_ADD);
    if (!thread)
        return;
    send_message(thread, kind, value, text, WIRE_MAX_NAME);
    thread_leave(thread);
}

static void api_mark(const char *name)
{
    report_message(CALLER(), WIRE_MARK, 0, name);
    if (scan_wait.paces)
        ask_recorder(CALLER(), WIRE_REQUEST_MARK, name);
}

static int api_snapshot(const char *name)
{
    return ask_recorder(CALLER(), WIRE_REQUEST_SNAPSHOT, name) != 0;
}

static void api_counter(const char *name, int64_t value)
{
    report_message(CALLER(), WIRE_COUNTER, value, name);
}

static void api_pause(void)
{
    if (!thread_is_recording())
        return;
    struct thread *thread = headroom_enter(CALLER(), HEADROOM_TO_ADD);
    if (thread) {
        send_event(thread, WIRE_PAUSE, 0);
        thread_leave(thread);
    }
    process_pause();
    wire_wake_recorder(connection.control);
}

static void api_resume(void)
{
    if (!thread_is_recording() || !process_resume())
        return;
    report_event(CALLER(), WIRE_RESUME, 0);
    wire_wake_recorder(connection.control);
}

/* Its name is sent before any thread can see its id. A forked child goes on with both. */
static uint64_t identify_pool(struct thread *thread, cairn_pool *pool)
{
    static _Atomic uint32_t last_number;
    uint64_t id = __atomic_load_n(&pool->id_, __ATOMIC_ACQUIRE);
    if (id)
        return id;
    uint64_t fresh = wire_pool_id(wire_pool_hash(pool->name), ++last_number);
    send_message(thread, WIRE_POOL_NAME, (int64_t)fresh, pool->name, WIRE_MAX_NAME);
    return __atomic_compare_exchange_n(&pool->id_, &id, fresh, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE)
               ? fresh
               : id;
}

/* NULL if there is nothing to report. */
static struct thread *enter_pool(struct caller caller, cairn_pool *pool, enum headroom headroom)
{
    struct thread *thread = pool && process.heap_mode ? headroom_enter(caller, headroom) : NULL;
    uint64_t id = thread ? identify_pool(thread, pool) : 0;
    if (thread && thread->pool != id)
        send_event(thread, WIRE_POOL, thread->pool = id);
    return thread;
}

static void api_pool_alloc(cairn_pool *pool, const void *block, size_t size)
{
    struct thread *thread =
        block && !process.image->pauses ? enter_pool(CALLER(), pool, HEADROOM_TO_ADD) : NULL;
    if (!thread)
        return;
    report_entered_call(thread, CALLER(), WIRE_POOL_ALLOCATE, (uintptr_t)block, size);
    thread_leave(thread);
}

static void report_to_pool(struct caller caller, cairn_pool *pool, enum wire_kind kind,
                           const void *block)
{
    struct thread *thread = pool && __atomic_load_n(&pool->id_, __ATOMIC_RELAXED)
                                ? enter_pool(caller, pool, HEADROOM_TO_RELEASE)
                                : NULL;
    if (!thread)
        return;
    send_event(thread, kind, (uintptr_t)block);
    thread_leave(thread);
}

static void api_pool_free(cairn_pool *pool, const void *block)
{
    if (block)
        report_to_pool(CALLER(), pool, WIRE_POOL_FREE, block);
}

static void api_pool_reset(cairn_pool *pool)
{
    report_to_pool(CALLER(), pool, WIRE_POOL_RESET, NULL);
}

static size_t confstr_hook(int name, char *buffer, size_t size)
{
    static const struct cairn_entries_ entries = {sizeof entries, api_mark,      api_snapshot,
                                                  api_pause,      api_resume,    api_counter,
                                                  api_pool_alloc, api_pool_free, api_pool_reset};
    if (name != CAIRN_QUESTION_ || size != sizeof(void *))
        return libc.confstr(name, buffer, size);
    *(const struct cairn_entries_ **)(void *)buffer = &entries;
    return size;
}

void api_hook(void)
{
    redirect_libc(&(struct redirection){"confstr", confstr_hook, libc.confstr}, 1);
}
