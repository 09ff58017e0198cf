#include "dropin/timers.h"

#include "agent/report.h"
#include "agent/signal_hooks.h"
#include "agent/timer_signal.h"
#include "base/text.h"
#include "dropin/hooks.h"
#include "dropin/message.h"
#include "dropin/recorder.h"
#include "dropin/settings.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

/* No call tells of another thread's signal stack, so this hook is there from the start. */
static _Atomic bool has_seen_small_stack;

EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    agent_ensure_started();
    if (stack && signal_stack_is_small(stack))
        has_seen_small_stack = true;
    return signal_set_stack(stack, old);
}

/* The start of a thread's file in /proc; empty if it has ended. */
static const char *read_thread_file(const char *tid, const char *name)
{
    static char text[8 << 10];
    char path[64];
    JOIN(path, "/proc/self/task/", tid, "/", name);
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), length = 0;
    if (file >= 0) {
        length = SYSTEM_CALL(SYS_read, file, text, sizeof text - 1);
        SYSTEM_CALL(SYS_close, file);
    }
    text[length > 0 ? length : 0] = '\0';
    return text;
}

#define QUOTED(text) #text
#define SPELLED(number) QUOTED(number)

/* A thread that waits for signals shows them as unblocked, and would take a timer's for its own. */
static bool may_be_blocking_signal(const char *tid)
{
    static const char label[] = "\nSigBlk:\t";
    const char *text = read_thread_file(tid, "status");
    while (*text && !text_starts_with(text, label))
        text++;
    _Static_assert(TIMER_SIGNAL == 60, "it is the top bit of the second of sixteen digits");
    if (!*text || text[strlen(label) + 1] >= '8')
        return true;
    static const char waiting[] = SPELLED(SYS_rt_sigtimedwait) " ";
    return text_starts_with(read_thread_file(tid, "syscall"), waiting);
}

static bool has_timer_history(uint32_t tid)
{
    for (struct thread *thread = process.image->threads; thread; thread = thread->next)
        if (thread->tid == tid && !thread->left_by)
            return thread->timer.has_begun;
    return false;
}

static void invite(const char *name)
{
    uint64_t tid;
    if (!settings_parse_number(name, &tid) || (long)tid == SYSTEM_CALL(SYS_gettid))
        return;
    /* The hooks have kept the signal unblocked in a thread that has had a timer. */
    bool is_safe = has_timer_history((uint32_t)tid) ||
                   (!has_seen_small_stack && !may_be_blocking_signal(name));
    if ((!is_safe || !timer_invite((uint32_t)tid)) &&
        SYSTEM_CALL(SYS_tgkill, state.pid, tid, 0) == 0)
        recorder_add_caveat(CAVEAT_BLOCKED_THREADS);
}

static void invite_other_threads(void)
{
    static _Alignas(struct dirent64) char entries[4096];
    long folder = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0) {
        recorder_add_caveat(CAVEAT_BLOCKED_THREADS);
        return;
    }
    for (long size; (size = SYSTEM_CALL(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size;
             at += ((const struct dirent64 *)at)->d_reclen)
            invite(((const struct dirent64 *)at)->d_name);
    SYSTEM_CALL(SYS_close, folder);
}

void timers_start(struct turn *turn)
{
    if (!hooks_install(HOOKS_SIGNALS) || !timer_resume(settings.hz)) {
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_NO_TIMER);
        return;
    }
    stack_t own = {.ss_flags = SS_DISABLE};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &own);
    timer_start_caller();
    timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, signal_stack_is_small(&own));
    turn->mask = timer_signal_take_over_mask(turn->mask);
    invite_other_threads();
}
