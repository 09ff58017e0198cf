#include "agent/sandbox_hooks.h"

#include "agent/connection.h"
#include "agent/late.h"
#include "agent/next.h"
#include "agent/redirect.h"
#include "agent/seccomp_filter.h"
#include "agent/thread.h"
#include "agent/timer_signal.h"
#include "agent/trampoline.h"

#include <linux/seccomp.h>

static void end_recording_if(bool is_threatened)
{
    if (is_threatened && thread_is_recording())
        process_confine();
}

static void consider_filter(const void *filter)
{
    if (timer_signal_is_taken && seccomp_filter_hinders_timers(filter))
        timer_stop_process();
    if (JOINS_LATE)
        late_before_filter(filter);
    bool uses_timers = connection.control && connection.control->timer_hz;
    end_recording_if(seccomp_filter_threatens_agent(filter, uses_timers));
}

static void consider_strict_mode(bool is_entered)
{
    if (JOINS_LATE && is_entered)
        late_before_strict_mode();
    end_recording_if(is_entered);
}

static void consider_prctl(int option, unsigned long mode, const void *filter)
{
    if (option == PR_SET_SECCOMP && mode == SECCOMP_MODE_FILTER)
        consider_filter(filter);
    else if (option == PR_SET_SECCOMP)
        consider_strict_mode(mode == SECCOMP_MODE_STRICT);
    else if (option == PR_SET_TSC)
        end_recording_if(mode == PR_TSC_SIGSEGV);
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

OBSERVER before_syscall(long number, unsigned long a, unsigned long b, const void *c)
{
    if (number == SYS_prctl)
        consider_prctl((int)a, b, c);
    else if (number == SYS_seccomp)
        consider_seccomp((unsigned)a, (unsigned)b, c);
    else if (number == SYS_rt_sigaction && (int)a == TIMER_SIGNAL && b)
        timer_stop_process(); /* the handler is about to be replaced */
    return libc.syscall;
}

HIDDEN void prctl_hook(void);
HIDDEN void syscall_hook(void);
DEFINE_TRAMPOLINE(prctl_hook, hidden, before_prctl);
DEFINE_TRAMPOLINE(syscall_hook, hidden, before_syscall);

void sandbox_hook(void)
{
    const struct redirection hooks[] = {{"prctl", prctl_hook, libc.prctl},
                                        {"syscall", syscall_hook, libc.syscall}};
    redirect_symbols(libc_module, hooks, COUNT_OF(hooks));
    redirect_slots(hooks, COUNT_OF(hooks));
}
