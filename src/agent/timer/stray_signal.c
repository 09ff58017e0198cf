#include "agent/timer/stray_signal.h"

#include "agent/timer/cpu.h"
#include "agent/timer/handlers.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/timer_signal.h"

/* A stream of signals must not keep a timeout from ever passing. */
enum { MOST_FRESH_STARTS = 4 };

static _Thread_local unsigned fresh_starts;

static uint64_t mask_of(const ucontext_t *context)
{
    return context->uc_sigmask.__val[0];
}

/* One that a handler of the program's has ended too, or is about to, stays ended. */
NOINLINE static enum wait_kind find_wait(const ucontext_t *context)
{
    enum wait_kind kind = context_interrupted_wait(context);
    if (kind == WAIT_UNKNOWN || handlers_delayed(context) ||
        signals_pending() & ~(mask_of(context) | TIMER_BITS))
        return WAIT_UNKNOWN;
    return kind == WAIT_FROM_START && fresh_starts++ >= MOST_FRESH_STARTS ? WAIT_UNKNOWN : kind;
}

/* The kernel keeps the deadline until the handler returns. The program's handlers may end this wait
 * as they would have ended the first, and must then find themselves on the program's stack. */
static void finish_timed_wait(int number, siginfo_t *info, void *context)
{
    (void)info;
    /* Further strays would pile their frames up here. */
    signals_set_mask(mask_of(context) | (timer_signal_has_taken(number) ? BIT_OF(number) : 0));
    long result = SYSTEM_CALL(SYS_restart_syscall);
    if (result != -EPERM && result != -ENOSYS)
        context_set_result(context, result);
}

void stray_signal_undo(int number, siginfo_t *info, void *context)
{
    enum wait_kind kind = find_wait(context);
    if (kind == WAIT_REPEATABLE || kind == WAIT_FROM_START)
        context_repeat_call(context);
    else if (kind == WAIT_TIMED && signal_stack_was_entered(context))
        signal_stack_leave_for(finish_timed_wait, number, info, context);
    else if (kind == WAIT_TIMED && !signal_stack_holds(context))
        finish_timed_wait(number, info, context);
}
