#include "agent/timer/running_threads.h"

#include "agent/common/text.h"
#include "agent/core/thread.h"
#include "agent/timer/signal_hooks.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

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
static bool may_be_blocking_signal(const char *tid, int signal)
{
    static const char label[] = "\nSigBlk:\t";
    const char *text = read_thread_file(tid, "status");
    while (*text && !text_starts_with(text, label))
        text++;
    if (!*text)
        return true;
    char digit = text[strlen(label) + 15 - (size_t)(signal - 1) / 4]; /* of 16 hexadecimal ones */
    if ((digit <= '9' ? digit - '0' : digit - 'a' + 10) >> (signal - 1) % 4 & 1)
        return true;
    static const char waiting[] = SPELLED(SYS_rt_sigtimedwait) " ";
    return text_starts_with(read_thread_file(tid, "syscall"), waiting);
}

static bool start_timer(const char *name, uint32_t tid)
{
    /* The hooks have kept the signal unblocked in a thread that has had a timer. One with an
     * obstacle starts its own when that is gone. */
    for (struct thread *thread = process.image->threads; thread; thread = thread->next)
        if (thread->tid == tid && !thread->left_by && thread->timer.has_begun)
            return thread->timer.obstacles || timer_start_other(tid, thread->timer.signal);
    int signal = timer_signal_of_process();
    return !signal_has_seen_small_stack && !may_be_blocking_signal(name, signal) &&
           timer_start_other(tid, signal);
}

static bool start_other_threads(void)
{
    static _Alignas(struct dirent64) char entries[4096];
    long folder = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool has_all = true;
    for (long size; (size = SYSTEM_CALL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;
             at += ((const struct dirent64 *)at)->d_reclen) {
            const char *name = ((const struct dirent64 *)at)->d_name;
            uint64_t tid;
            if (text_parse_number(name, &tid) && (long)tid != SYSTEM_CALL(SYS_gettid) &&
                !start_timer(name, (uint32_t)tid))
                has_all &= SYSTEM_CALL(SYS_tgkill, process.identity.pid, tid, 0) != 0; /* ended */
        }
    }
    SYSTEM_CALL(SYS_close, folder);
    return has_all;
}

bool running_threads_start_timers(uint64_t *mask)
{
    stack_t own = {.ss_flags = SS_DISABLE};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &own);
    bool has_all = start_other_threads();
    timer_start_caller(); /* last, so that it does not fire before the caller goes on */
    timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, signal_stack_is_small(&own));
    *mask = timer_signal_take_over_mask(*mask);
    return has_all;
}
