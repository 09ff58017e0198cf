#include "agent/timer/handlers.h"

#include "agent/loader/next.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/timer_signal.h"

#include <errno.h>

struct action {
    handler_function *handler;
    uint64_t mask;
    int flags;
};

/* Each change takes the next slot, so that a handler never reads half of one. */
static struct actions {
    struct action slots[4];
    _Atomic unsigned count, current;
} actions[NSIG];

/* Go asks the kernel itself for a thread's signal stack, adopts the one that it finds, and must
 * have its handlers run there. */
static _Atomic bool has_go_runtime;

/* Stands for the registers that the last handler interrupted which could not be sampled. */
static _Thread_local uint64_t masked_at;
static _Thread_local struct {
    uintptr_t pc;
    uint64_t digest; /* of those that a call leaves alone */
} masked_call;

/* The temporary mask of the thread's latest sigsuspend or the like, and where that was called. */
static _Thread_local struct {
    uint64_t mask;
    uintptr_t sp; /* 0 if it is not waiting */
} waiting;

static const struct sigaction default_action = {.sa_handler = SIG_DFL};

static const struct action *action_of(int number)
{
    return &actions[number].slots[actions[number].current];
}

static bool is_go_preemption(int number, const struct sigaction *action)
{
    const int flags = SA_ONSTACK | SA_SIGINFO | SA_RESTART;
    return number == SIGURG && (action->sa_flags & flags) == flags &&
           (action->sa_mask.__val[0] | UNBLOCKABLE) == UINT64_MAX;
}

void handlers_remember(int number, const struct sigaction *action)
{
    if (is_go_preemption(number, action))
        has_go_runtime = true;
    struct actions *own = &actions[number];
    unsigned slot = ++own->count % COUNT_OF(own->slots);
    own->slots[slot] =
        (struct action){action->sa_sigaction, action->sa_mask.__val[0], action->sa_flags};
    own->current = slot;
}

void handlers_recall(int number, struct sigaction *action)
{
    const struct action *own = action_of(number);
    *action = (struct sigaction){
        .sa_sigaction = own->handler, .sa_mask = {{own->mask}}, .sa_flags = own->flags};
}

/* On both processors, a call leaves the first seven alone. */
enum { PLAIN_REGISTERS = 7 };

static uint64_t digest_of_first(const ucontext_t *context, unsigned count)
{
    uint64_t digest = 0;
    for (unsigned number = 0; number < count; number++)
        digest = digest * 31 + context_register(context, number);
    return digest;
}

static uint64_t digest_of(const ucontext_t *context)
{
    return digest_of_first(context, UNWIND_REGISTERS);
}

bool handlers_delayed(const ucontext_t *context)
{
    uint64_t digest = masked_at;
    masked_at = 0;
    return digest && digest == digest_of(context);
}

uintptr_t handlers_diverted_from(const ucontext_t *context)
{
    uintptr_t pc = masked_call.pc;
    masked_call.pc = 0;
    return pc && masked_call.digest == digest_of_first(context, PLAIN_REGISTERS) ? pc : 0;
}

void handlers_expect_wait(const sigset_t *mask, uintptr_t sp)
{
    waiting.mask = mask ? mask->__val[0] : 0;
    waiting.sp = mask ? sp : 0;
}

/* A signal's context has the mask that its return restores. If the signal has ended a wait, that is
 * not the mask which was in force. A handler may have jumped out of the wait, so it is checked. */
static uint64_t interrupted_mask(const ucontext_t *context)
{
    enum { RESULT_REGISTER = 0, WAIT_FRAME_BYTES = 512 };
    if (waiting.sp - context_register(context, UNWIND_SP) > WAIT_FRAME_BYTES ||
        context_register(context, RESULT_REGISTER) != (uint64_t)-EINTR)
        return context->uc_sigmask.__val[0];
    waiting.sp = 0;
    return waiting.mask;
}

/* Sets the handler's mask, and returns the handler. */
NOINLINE static handler_function *prepare(int number, const ucontext_t *context, bool may_sample)
{
    const struct action *action = action_of(number);
    handler_function *handler = action->handler;
    uint64_t before = interrupted_mask(context);
    uint64_t mask = before | action->mask | (action->flags & SA_NODEFER ? 0 : BIT_OF(number));
    uint64_t timer_bit = BIT_OF(timer_signal_of_thread());
    if (!may_sample)
        mask |= timer_bit;
    else if (BIT_OF(number) != timer_bit)
        mask = timer_signal_enter_handler(before, mask);
    if (mask & timer_bit) {
        masked_call.pc = context_register(context, UNWIND_PC);
        masked_call.digest = digest_of_first(context, PLAIN_REGISTERS);
    }
    /* One that is pending already came with this signal, as at the tick of a SIGPROF. */
    if (mask & timer_bit && !(signals_pending() & timer_bit))
        masked_at = digest_of(context);
    if (action->flags & SA_RESETHAND && timer_signal_has_taken(number))
        timer_signal_set_action(number, &default_action, NULL);
    signals_set_mask(mask);
    return handler;
}

/* A signal stack is sized for one handler, so no sample may interrupt one that runs there. This
 * ends in a tail call, and so takes none of that room. */
void handlers_run(int number, siginfo_t *info, void *context)
{
    if (signal_stack_was_entered(context) && !has_go_runtime)
        signal_stack_leave_for(handlers_run, number, info, context);
    else
        prepare(number, context, !signal_stack_holds(context))(number, info, context);
}

static bool needs_wrapper(int number, const struct sigaction *action)
{
    return number > 0 && number < NSIG && action_has_handler(action) &&
           action->sa_sigaction != handlers_run &&
           (action->sa_flags & SA_ONSTACK || action->sa_mask.__val[0] & TIMER_BITS) &&
           timer_signal_is_shared();
}

int handlers_set(int number, const struct sigaction *action, struct sigaction *old)
{
    struct action before = *action_of(number > 0 && number < NSIG ? number : 0);
    struct sigaction wrapper;
    if (action && needs_wrapper(number, action)) {
        handlers_remember(number, action);
        wrapper = (struct sigaction){.sa_sigaction = handlers_run,
                                     .sa_mask = {{UINT64_MAX}},
                                     .sa_flags = action->sa_flags | SA_SIGINFO};
        action = &wrapper;
    }
    if (libc.sigaction(number, action, old) != 0)
        return -1;
    if (old && old->sa_sigaction == handlers_run) {
        old->sa_sigaction = before.handler;
        old->sa_mask.__val[0] = before.mask & ~(BIT_OF(SIGKILL) | BIT_OF(SIGSTOP));
        old->sa_flags &= before.flags | ~SA_SIGINFO;
    }
    return 0;
}

sighandler_t handlers_unwrap(int number, sighandler_t handler)
{
    return (void *)handler == (void *)handlers_run
               ? (sighandler_t)(void *)action_of(number)->handler
               : handler;
}

void handlers_set_all_again(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (!(BIT_OF(number) & UNBLOCKABLE) && !timer_signal_has_taken(number) &&
            handlers_set(number, NULL, &action) == 0 && action_has_handler(&action))
            handlers_set(number, &action, NULL);
}
