#include "agent/timer/signal_hooks.h"

#include "agent/core/thread.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"
#include "agent/timer/handlers.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"

#include <errno.h>

static struct {
    sighandler_t (*signal)(int, sighandler_t), (*sysv_signal)(int, sighandler_t),
        (*sigset)(int, sighandler_t);
    int (*sigignore)(int);
} real;

_Atomic bool signal_has_seen_small_stack;

static bool is_ours(int number)
{
    return timer_signal_has_taken(number) && timer_signal_is_shared();
}

static int sigaction_hook(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!is_ours(number))
        return handlers_set(number, action, old);
    timer_signal_set_action(number, action, old);
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction old;
    timer_signal_set_action(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags},
                            &old);
    return old.sa_handler;
}

static sighandler_t signal_function_hook(int number, sighandler_t handler)
{
    return handler != SIG_ERR && is_ours(number)
               ? set_handler(number, handler, SA_RESTART)
               : handlers_unwrap(number, real.signal(number, handler));
}

static sighandler_t sysv_signal_hook(int number, sighandler_t handler)
{
    return handler != SIG_ERR && is_ours(number)
               ? set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER))
               : handlers_unwrap(number, real.sysv_signal(number, handler));
}

static int sigignore_hook(int number)
{
    if (!is_ours(number))
        return real.sigignore(number);
    set_handler(number, SIG_IGN, 0);
    return 0;
}

static sighandler_t sigset_hook(int number, sighandler_t handler)
{
    if (!is_ours(number))
        return handlers_unwrap(number, real.sigset(number, handler));
    struct sigaction old;
    timer_signal_set_action(
        number, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &old);
    sigset_t only = {{BIT_OF(number)}}, before;
    timer_signal_set_mask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &only, &before);
    return before.__val[0] & BIT_OF(number) ? SIG_HOLD : old.sa_handler;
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

/* The calls that wait with a temporary mask, and which of their arguments is that. */
// clang-format off
#define EACH_MASKED_WAIT(DO) \
    DO(sigsuspend, 0) DO(ppoll, 3) DO(__ppoll_chk, 3) DO(pselect, 5) \
    DO(epoll_pwait, 4) DO(epoll_pwait2, 4)
// clang-format on

#define DEFINE_WAIT_HOOK(name, mask_index)                                          \
    static int (*real_##name)(long, long, long, long, long, long);                  \
    static int wait_hook_##name(long a, long b, long c, long d, long e, long f)     \
    {                                                                               \
        const long arguments[] = {a, b, c, d, e, f};                                \
        handlers_expect_wait((const sigset_t *)arguments[mask_index], CALLER().sp); \
        int result = real_##name(a, b, c, d, e, f);                                 \
        handlers_expect_wait(NULL, 0);                                              \
        return result;                                                              \
    }
EACH_MASKED_WAIT(DEFINE_WAIT_HOOK)

/* A signal that does not fit on the signal stack kills. */
static int change_stack(const stack_t *stack, stack_t *old)
{
    bool is_small = stack && signal_stack_is_small(stack);
    if (is_small)
        signal_has_seen_small_stack = true;
    if (!stack || !timer_signal_is_shared())
        return libc.sigaltstack(stack, old);
    if (is_small)
        timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, true);
    int result = libc.sigaltstack(stack, old);
    if (result == 0 && !is_small)
        timer_set_obstacle(TIMER_SMALL_SIGNAL_STACK, false);
    if (self.thread && self.thread->timer.has_begun)
        signal_stack_lend();
    return result;
}

int signal_set_stack(const stack_t *stack, stack_t *old)
{
    int result = change_stack(stack, old);
    if (result == 0 && old)
        signal_stack_hide(old);
    return result;
}

static long raw_sigaltstack_hook(long call, const stack_t *stack, stack_t *old)
{
    (void)call;
    return signal_set_stack(stack, old);
}

static long raw_sigaction_hook(long call, int number, const struct kernel_action *action,
                               struct kernel_action *old)
{
    (void)call;
    struct sigaction asked, before;
    if (action)
        asked = (struct sigaction){.sa_handler = action->handler,
                                   .sa_mask = {{action->mask}},
                                   .sa_flags = (int)action->flags};
    int result = sigaction_hook(number, action ? &asked : NULL, &before);
    if (result == 0 && old)
        *old = (struct kernel_action){before.sa_handler, (unsigned)before.sa_flags,
                                      before.sa_restorer, before.sa_mask.__val[0]};
    return result;
}

void *signal_hook_for_system_call(long call, int first_argument)
{
    /* libc refuses the signals that it keeps for itself. */
    bool is_libcs = first_argument == __SIGRTMIN || first_argument == __SIGRTMIN + 1;
    if (call == SYS_rt_sigaction && !is_libcs && timer_signal_is_shared())
        return raw_sigaction_hook;
    return call == SYS_sigaltstack && timer_signal_is_taken ? raw_sigaltstack_hook : NULL;
}

#define WAIT_ROW(name, mask_index) \
    {#name, wait_hook_##name, real_##name = loaded_function_address(libc_module, #name)},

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
        EACH_MASKED_WAIT(WAIT_ROW)};
#undef FIND
    return redirect_libc(hooks, COUNT_OF(hooks));
}
