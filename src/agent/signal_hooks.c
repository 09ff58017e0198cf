#include "agent/signal_hooks.h"

#include "agent/loaded.h"
#include "agent/next.h"
#include "agent/redirect.h"
#include "agent/timer.h"
#include "agent/timer_signal.h"

#include <errno.h>
#include <sys/auxv.h>

enum { HANDLER_BYTES = 256 };

static struct {
    sighandler_t (*signal)(int, sighandler_t), (*sysv_signal)(int, sighandler_t),
        (*sigset)(int, sighandler_t);
    int (*sigignore)(int);
} real;

static _Atomic uint64_t widened; /* the signals whose handlers were made to block the timers' */

static bool is_ours(int number)
{
    return number == TIMER_SIGNAL && timer_signal_is_shared();
}

/* A signal stack is sized for one handler, so no sample may interrupt one that runs there. */
static int set_other_action(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction wider;
    bool widens = action && action->sa_flags & SA_ONSTACK &&
                  !(action->sa_mask.__val[0] & TIMER_BIT) && timer_signal_is_shared();
    if (widens) {
        wider = *action;
        wider.sa_mask.__val[0] |= TIMER_BIT;
    }
    if (libc.sigaction(number, widens ? &wider : action, old) != 0)
        return -1;
    bool was_widened = widened & BIT_OF(number);
    if (old && was_widened)
        old->sa_mask.__val[0] &= ~TIMER_BIT;
    if (action && widens != was_widened && timer_signal_is_shared())
        widened ^= BIT_OF(number);
    return 0;
}

static int sigaction_hook(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!is_ours(number))
        return set_other_action(number, action, old);
    timer_signal_set_action(action, old);
    return 0;
}

static sighandler_t set_handler(sighandler_t handler, int flags)
{
    struct sigaction old;
    timer_signal_set_action(&(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
    return old.sa_handler;
}

static sighandler_t signal_function_hook(int number, sighandler_t handler)
{
    return handler != SIG_ERR && is_ours(number) ? set_handler(handler, SA_RESTART)
                                                 : real.signal(number, handler);
}

static sighandler_t sysv_signal_hook(int number, sighandler_t handler)
{
    return handler != SIG_ERR && is_ours(number)
               ? set_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
               : real.sysv_signal(number, handler);
}

static int sigignore_hook(int number)
{
    if (!is_ours(number))
        return real.sigignore(number);
    set_handler(SIG_IGN, 0);
    return 0;
}

static sighandler_t sigset_hook(int number, sighandler_t handler)
{
    if (!is_ours(number))
        return real.sigset(number, handler);
    struct sigaction old;
    timer_signal_set_action(handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler},
                            &old);
    sigset_t only = {{TIMER_BIT}}, before;
    timer_signal_set_mask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &before);
    return before.__val[0] & TIMER_BIT ? SIG_HOLD : old.sa_handler;
}

static int pthread_sigmask_hook(int how, const sigset_t *set, sigset_t *old)
{
    return (timer_signal_is_shared() ? timer_signal_set_mask : libc.pthread_sigmask)(how, set, old);
}

static int sigprocmask_hook(int how, const sigset_t *set, sigset_t *old)
{
    int error = pthread_sigmask_hook(how, set, old);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* A signal that does not fit on the signal stack kills. */
int signal_set_stack(const stack_t *stack, stack_t *old)
{
    if (!stack || !timer_signal_is_shared())
        return libc.sigaltstack(stack, old);
    bool is_small = signal_stack_is_small(stack);
    if (is_small)
        timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, true);
    int result = libc.sigaltstack(stack, old);
    if (result == 0 && !is_small)
        timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, false);
    return result;
}

void signal_widen_handlers(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (number != TIMER_SIGNAL && (number < 32 || number > 33) && /* those are glibc's */
            set_other_action(number, NULL, &action) == 0 && action.sa_flags & SA_ONSTACK)
            set_other_action(number, &action, NULL);
}

bool signal_stack_is_small(const stack_t *stack)
{
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    if (!frame || frame > LARGEST_PLAIN_SIGNAL_FRAME)
        frame = LARGEST_PLAIN_SIGNAL_FRAME;
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size < HANDLER_BYTES + frame;
}

bool signal_hook(void)
{
#define FIND(name) loaded_function_address(libc_module, #name)
    const struct redirection hooks[] = {
        {"sigaction", sigaction_hook, libc.sigaction},
        {"__sigaction", sigaction_hook, libc.sigaction},
        {"signal", signal_function_hook, real.signal = FIND(signal)},
        {"bsd_signal", signal_function_hook, FIND(bsd_signal)},
        {"ssignal", signal_function_hook, FIND(ssignal)},
        {"sysv_signal", sysv_signal_hook, real.sysv_signal = FIND(sysv_signal)},
        {"__sysv_signal", sysv_signal_hook, FIND(__sysv_signal)},
        {"sigset", sigset_hook, real.sigset = FIND(sigset)},
        {"sigignore", sigignore_hook, real.sigignore = FIND(sigignore)},
        {"pthread_sigmask", pthread_sigmask_hook, libc.pthread_sigmask},
        {"sigprocmask", sigprocmask_hook, FIND(sigprocmask)},
        {"sigaltstack", signal_set_stack, libc.sigaltstack},
    };
#undef FIND
    return redirect_symbols(libc_module, hooks, COUNT_OF(hooks)) &&
           redirect_slots(hooks, COUNT_OF(hooks));
}
