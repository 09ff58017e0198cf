#include "agent/process/sandbox_hooks.h"

#include "agent/common/trampoline.h"
#include "agent/core/connection.h"
#include "agent/core/thread.h"
#include "agent/heap/libraries.h"
#include "agent/heap/mapping_hooks.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"
#include "agent/process/exec_hooks.h"
#include "agent/process/fork_hooks.h"
#include "agent/process/host.h"
#include "agent/process/image_end.h"
#include "agent/process/lock_hooks.h"
#include "agent/process/seccomp_filter.h"
#include "agent/process/second_libc.h"
#include "agent/timer/signal_hooks.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"
#include "agent/waiting/lock_holder.h"

#include <linux/seccomp.h>

static void end_recording_if(bool is_threatened, enum wire_gap gap)
{
    if (!is_threatened || !thread_is_recording())
        return;
    timer_stop_process();
    process.is_sandboxed = true;
    process_stop_recording();
    connection_lose_event(gap); /* even if no other follows, its programs go unseen */
}

static void consider_filter(const void *filter)
{
    if (timer_signal_is_taken && seccomp_filter_hinders_timers(filter))
        timer_stop_process();
    if (agent_host.before_filter)
        agent_host.before_filter(filter);
    bool uses_timers = connection.control && connection.control->timer_hz;
    end_recording_if(seccomp_filter_threatens_agent(filter, uses_timers), WIRE_GAP_SANDBOX);
    seccomp_filter_note(filter);
    connection_pass_filters_on();
}

static void consider_strict_mode(bool is_entered)
{
    if (is_entered && agent_host.before_strict_mode)
        agent_host.before_strict_mode();
    end_recording_if(is_entered, WIRE_GAP_SANDBOX);
}

/* The program means the parent of `cairn`, whose death the kernel will not tell it. */
static void consider_death_signal(unsigned long signal)
{
    if (signal < NSIG && image_end_is_own_process() &&
        process.identity.outer_pid == connection.control->program_pid)
        connection.control->death_signal = (uint32_t)signal;
}

static void consider_prctl(int option, unsigned long mode, const void *filter)
{
    if (option == PR_SET_PDEATHSIG)
        consider_death_signal(mode);
    else if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER)
        consider_filter(filter);
    else if (option == PR_SET_SECCOMP)
        consider_strict_mode(mode == SECCOMP_MODE_STRICT);
    else if (option == PR_SET_TSC)
        end_recording_if(mode == PR_TSC_SIGSEGV, WIRE_GAP_NO_COUNTER);
}

static void consider_seccomp(unsigned operation, unsigned flags, const void *filter)
{
    if (operation == SECCOMP_SET_MODE_STRICT)
        consider_strict_mode(!flags); /* with any, it is a test that is meant to fail */
    else if (operation == SECCOMP_SET_MODE_FILTER)
        consider_filter(filter);
}

OBSERVER before_prctl(int option, unsigned long mode, const void *filter)
{
    consider_prctl(option, mode, filter);
    return libc.prctl;
}

static void consider_limit(int resource, const void *limit)
{
    if (resource == RLIMIT_AS && limit && !process.is_sandboxed)
        views_drop_spares(connection.views);
}

OBSERVER before_setrlimit(int resource, const void *limit)
{
    consider_limit(resource, limit);
    return libc.setrlimit;
}

OBSERVER before_prlimit(pid_t pid, int resource, const void *limit)
{
    (void)pid;
    consider_limit(resource, limit);
    return libc.prlimit;
}

OBSERVER before_dlopen(const char *path, int mode)
{
    (void)path;
    libraries_bind_deeply = mode & RTLD_DEEPBIND;
    return libc.dlopen;
}

static long mlockall_by_number(long number, int flags)
{
    (void)number;
    return mlockall_hook(flags);
}

OBSERVER before_syscall(long number, unsigned long a, unsigned long b, const void *c)
{
    if (number == SYS_futex)
        return lock_holder_wants_wake(a, (int)b) ? (void *)lock_holder_wake : (void *)libc.syscall;
    if (number == SYS_mlockall)
        return mlockall_by_number;
    if (number == SYS_prctl)
        consider_prctl((int)a, b, c);
    else if (number == SYS_seccomp)
        consider_seccomp((unsigned)a, (unsigned)b, c);
    else if (number == SYS_prlimit64)
        consider_limit((int)b, c);
    else if (number == SYS_execve || number == SYS_execveat)
        return exec_by_syscall;
    else if (number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
             number == SYS_mprotect)
        return mapping_by_syscall;
    void *hook = signal_hook_for_system_call(number, (int)a);
    hook = hook ? hook : fork_hook_for_system_call(number, a, b);
    return hook ? hook : (void *)libc.syscall;
}

HIDDEN void prctl_hook(void);
HIDDEN void syscall_hook(void);
HIDDEN void setrlimit_hook(void);
HIDDEN void prlimit_hook(void);
HIDDEN void dlopen_hook(void);
DEFINE_TRAMPOLINE(setrlimit_hook, hidden, before_setrlimit);
DEFINE_TRAMPOLINE(prlimit_hook, hidden, before_prlimit);
DEFINE_TRAMPOLINE(dlopen_hook, hidden, before_dlopen);
DEFINE_TRAMPOLINE(prctl_hook, hidden, before_prctl);
DEFINE_TRAMPOLINE(syscall_hook, hidden, before_syscall);

void sandbox_hook(void)
{
    struct redirection hooks[] = {[PIDFD_SPAWN_HOOKS] = {"prctl", prctl_hook, libc.prctl},
                                  {"syscall", syscall_hook, libc.syscall},
                                  {"mlockall", mlockall_hook, libc.mlockall},
                                  {"setrlimit", setrlimit_hook, libc.setrlimit},
                                  {"setrlimit64", setrlimit_hook, libc.setrlimit},
                                  {"prlimit", prlimit_hook, libc.prlimit},
                                  {"prlimit64", prlimit_hook, libc.prlimit},
                                  {"dlopen", dlopen_hook, libc.dlopen}};
    exec_hooks_list(hooks); /* in the same pass over every module */
    libraries.on_second_libc = second_libc_follow;
    redirect_libc(hooks, COUNT_OF(hooks));
}
