#include "agent/timer/timer_signal.h"

#include "agent/common/handled_signals.h"
#include "agent/core/thread.h"
#include "agent/loader/next.h"
#include "agent/timer/handlers.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/stray_signal.h"
#include "agent/timer/timer.h"

static const int timer_signals[] = {FIRST_TIMER_SIGNAL, SPARE_TIMER_SIGNAL};

_Atomic bool timer_signal_is_taken;

static void (*own_handler)(int, siginfo_t *, void *);
static _Atomic uint64_t taken; /* the signals that have that handler */
static _Atomic uint64_t blocked_in_handler;
static _Atomic int process_signal = FIRST_TIMER_SIGNAL;

static _Thread_local struct {
    int signal; /* that the rest is about; 0 until it is first needed */
    /* The whole mask that the program had when it asked to block the signal; or 0. siglongjmp,
     * setcontext and a handler's return change the mask without passing a hook. If another signal
     * of this mask is no longer blocked, one of those has happened, and has unblocked this one too.
     */
    uint64_t blocked_with;
    bool is_held; /* really blocked, since an instance is waiting for the program */
    bool is_changing;
} program_mask;

static uint64_t *bits_of(sigset_t *set)
{
    return &set->__val[0];
}

int timer_signal_of_process(void)
{
    return process_signal;
}

int timer_signal_of_thread(void)
{
    if (!program_mask.signal)
        program_mask.signal = process_signal;
    return program_mask.signal;
}

static uint64_t own_bit(void)
{
    return BIT_OF(timer_signal_of_thread());
}

static bool still_holds(uint64_t blocked_with, uint64_t real_mask)
{
    return blocked_with && !(blocked_with & ~(real_mask | own_bit() | UNBLOCKABLE));
}

int timer_signal_seemingly_blocked(void)
{
    bool seems_blocked = timer_signal_is_taken && program_mask.blocked_with &&
                         still_holds(program_mask.blocked_with, signals_change_mask(SIG_BLOCK, 0));
    return seems_blocked ? program_mask.signal : 0;
}

int timer_signal_lost_in_full_mask(void)
{
    uint64_t mask = signals_change_mask(SIG_BLOCK, 0) | own_bit() | UNBLOCKABLE;
    return mask == UINT64_MAX ? timer_signal_of_thread() : 0;
}

bool timer_signal_has_taken(int number)
{
    return number > 0 && number < NSIG && taken & BIT_OF(number);
}

static bool is_handled(int number)
{
    struct sigaction real;
    return libc.sigaction(number, NULL, &real) == 0 && real.sa_sigaction == own_handler;
}

bool timer_signal_is_handled(void)
{
    return is_handled(timer_signal_of_thread());
}

/* A timer's signal is raised on the way back to user mode, so only the program's own instances
 * interrupt system calls, and it decides whether those restart. */
static bool install_handler(int number)
{
    struct sigaction action;
    handlers_recall(number, &action);
    int restart = action_has_handler(&action) ? action.sa_flags & SA_RESTART : SA_RESTART;
    action = (struct sigaction){.sa_sigaction = own_handler,
                                .sa_mask = {{blocked_in_handler}},
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    return libc.sigaction(number, &action, NULL) == 0;
}

static void install_program_action(int number, __typeof__(sigaction) *set_action)
{
    struct sigaction action;
    handlers_recall(number, &action);
    set_action(number, &action, NULL);
}

/* Two threads may do this at once. */
static bool take(int number)
{
    struct sigaction action;
    if (handlers_set(number, NULL, &action) != 0)
        return false;
    if (action.sa_sigaction != own_handler)
        handlers_remember(number, &action);
    if (!install_handler(number))
        return false;
    taken |= BIT_OF(number);
    process_signal = number;
    return true;
}

/* A mask that holds both signals merely blocks everything. */
static bool singles_out_first(uint64_t mask)
{
    return (mask & TIMER_BITS) == BIT_OF(FIRST_TIMER_SIGNAL);
}

bool timer_signal_take(void (*handler)(int, siginfo_t *, void *))
{
    own_handler = handler;
    blocked_in_handler = handled_signals_mask();
    struct sigaction first;
    bool is_free = process_signal == FIRST_TIMER_SIGNAL &&
                   libc.sigaction(FIRST_TIMER_SIGNAL, NULL, &first) == 0 &&
                   first.sa_handler == SIG_DFL &&
                   !singles_out_first(signals_change_mask(SIG_BLOCK, 0));
    timer_signal_is_taken = take(is_free ? FIRST_TIMER_SIGNAL : SPARE_TIMER_SIGNAL);
    return timer_signal_is_taken;
}

static void install_handler_again(int number)
{
    install_handler(number);
    if (!timer_signal_has_taken(number)) /* another thread has just released it */
        install_program_action(number, handlers_set);
}

void timer_signal_notice_handlers(void)
{
    uint64_t mask = handled_signals_mask();
    if (!(mask & ~atomic_fetch_or(&blocked_in_handler, mask)))
        return;
    signals_block_all();
    for (size_t i = 0; i < COUNT_OF(timer_signals); i++)
        if (timer_signal_has_taken(timer_signals[i]) && is_handled(timer_signals[i]))
            install_handler_again(timer_signals[i]);
}

void timer_signal_release_first(void)
{
    if (process_signal == FIRST_TIMER_SIGNAL || !timer_signal_has_taken(FIRST_TIMER_SIGNAL))
        return;
    for (struct thread *thread = process.image->threads; thread; thread = thread->next)
        if (thread->timer.signal == FIRST_TIMER_SIGNAL)
            return;
    install_program_action(FIRST_TIMER_SIGNAL, handlers_set);
    taken &= ~BIT_OF(FIRST_TIMER_SIGNAL);
}

/* With every signal blocked. Takes the thread's real mask, and returns the one that it gets now. */
static uint64_t follow(uint64_t mask)
{
    if (timer_signal_of_thread() == process_signal)
        return mask;
    if (still_holds(program_mask.blocked_with, mask))
        mask |= own_bit();
    program_mask.signal = process_signal;
    program_mask.blocked_with = 0;
    timer_change_signal();
    timer_signal_release_first();
    return timer_signal_take_over_mask(mask);
}

void timer_signal_follow(void)
{
    if (timer_signal_of_thread() != process_signal)
        signals_set_mask(follow(signals_block_all()));
}

void timer_signal_follow_on_return(ucontext_t *context)
{
    uint64_t *mask = bits_of(&context->uc_sigmask);
    if (!program_mask.is_changing)
        *mask = follow(*mask);
}

static void move_process(void)
{
    if (process_signal == FIRST_TIMER_SIGNAL)
        take(SPARE_TIMER_SIGNAL);
}

/* A fork copies the handlers before the memory, and another thread may have moved in between. */
void timer_signal_continue_in_child(void)
{
    if (process_signal == FIRST_TIMER_SIGNAL)
        return;
    install_handler(SPARE_TIMER_SIGNAL);
    timer_signal_follow();
    timer_signal_release_first();
}

/* Changes no memory, since a vfork child does this too. */
static void apply_program_settings(void)
{
    if (timer_signal_seemingly_blocked())
        signals_change_mask(SIG_BLOCK, own_bit());
    for (size_t i = 0; i < COUNT_OF(timer_signals); i++)
        if (timer_signal_has_taken(timer_signals[i]))
            install_program_action(timer_signals[i], libc.sigaction);
}

void timer_signal_give_back(void)
{
    /* Discards what the timers have left pending. */
    for (size_t i = 0; i < COUNT_OF(timer_signals); i++)
        if (timer_signal_has_taken(timer_signals[i]))
            libc.sigaction(timer_signals[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    apply_program_settings();
    timer_signal_is_taken = false;
    taken = 0;
    signal_stack_take_back();
    handlers_set_all_again();
}

bool timer_signal_is_shared(void)
{
    if (timer_signal_is_taken)
        thread_is_recording(); /* notices a fork, which may give the signal back */
    if (!timer_signal_is_taken)
        return false;
    long pid = SYSTEM_CALL(SYS_getpid);
    if (pid == process.identity.pid || pid < 0)
        return true;
    if (is_handled(process_signal))
        apply_program_settings();
    return false;
}

void timer_signal_set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction before;
    handlers_recall(number, &before);
    if (action) {
        handlers_remember(number, action);
        install_handler_again(number);
        if (number == FIRST_TIMER_SIGNAL && action->sa_handler != SIG_DFL) {
            move_process();
            timer_signal_follow();
        }
    }
    if (old)
        *old = before;
}

static void set_held(bool is_held)
{
    program_mask.is_held = is_held;
    timer_set_obstacle(TIMER_SIGNAL_HELD, is_held);
}

/* The program may pass one set as both arguments. */
static int change_mask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t allowed = {0}, before = {0};
    uint64_t asked = set ? set->__val[0] : 0, earlier = program_mask.blocked_with, bit = own_bit();
    bool names_it = asked & bit;
    bool unblocks = set && (how == SIG_UNBLOCK ? names_it : how == SIG_SETMASK && !names_it);
    bool blocks = names_it && (how == SIG_BLOCK || how == SIG_SETMASK);
    *bits_of(&allowed) = blocks && !program_mask.is_held ? asked & ~bit : asked;

    /* A waiting instance arrives as soon as the call returns, and must find it unblocked. */
    if (unblocks)
        program_mask.blocked_with = 0;
    if (unblocks && program_mask.is_held)
        set_held(false);
    int error = libc.pthread_sigmask(how, set ? &allowed : NULL, &before);
    if (error)
        return error;

    uint64_t mask = *bits_of(&before);
    bool seemed_blocked = still_holds(earlier, mask);
    mask |= seemed_blocked ? bit : 0;
    if (old)
        *bits_of(old) = mask;
    if (set)
        mask = how == SIG_BLOCK ? mask | asked : how == SIG_UNBLOCK ? mask & ~asked : asked;
    /* If a handler's mask is all that blocks it, that ends with the handler. */
    bool seems_blocked = blocks || (!unblocks && seemed_blocked);
    program_mask.blocked_with = seems_blocked ? mask : 0;
    return 0;
}

int timer_signal_set_mask(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t asked = set ? set->__val[0] : 0;
    if (how != SIG_UNBLOCK && singles_out_first(asked))
        move_process();
    /* A sample that moved the thread would mix the two signals up in what follows. */
    program_mask.is_changing = true;
    atomic_signal_fence(memory_order_seq_cst);
    timer_signal_follow();
    int error = change_mask(how, set, old);
    atomic_signal_fence(memory_order_seq_cst);
    program_mask.is_changing = false;
    return error;
}

uint64_t timer_signal_take_over_mask(uint64_t mask)
{
    if (program_mask.is_held || !(mask & own_bit()))
        return mask;
    program_mask.blocked_with = mask;
    return mask & ~own_bit();
}

/* The mask holds the handler's own signal, so its return ends the seeming block too. */
uint64_t timer_signal_enter_handler(uint64_t before, uint64_t mask)
{
    if (!timer_signal_is_taken || before & own_bit())
        return mask;
    if (still_holds(program_mask.blocked_with, before))
        return mask & ~own_bit();
    bool ends_visibly = mask & ~(before | own_bit() | UNBLOCKABLE);
    return ends_visibly ? timer_signal_take_over_mask(mask) : mask;
}

void timer_signal_adopt_mask(int inherited)
{
    uint64_t real = signals_change_mask(SIG_BLOCK, 0);
    uint64_t mask = timer_signal_take_over_mask(real | (inherited ? BIT_OF(inherited) : 0));
    if (mask != real)
        signals_set_mask(mask);
}

/* The kernel lets a thread forge the sender only under its own id, which also names its process. */
static void queue_again(int number, siginfo_t *info, bool to_this_thread)
{
    long tid = SYSTEM_CALL(SYS_gettid);
    if (to_this_thread)
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), tid, number, info);
    else
        SYSTEM_CALL(SYS_rt_sigqueueinfo, tid, number, info);
}

/* Returns whether the program's handler is to run. */
NOINLINE static bool receive(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t *mask = bits_of(&context->uc_sigmask);
    uint64_t bit = BIT_OF(number);
    /* One that arrives while it is held was let in by sigsuspend or its kin. */
    bool must_wait = number == timer_signal_of_thread() &&
                     still_holds(program_mask.blocked_with, *mask) && !(*mask & bit);
    if (number == FIRST_TIMER_SIGNAL && timer_signal_is_shared()) {
        move_process();
        timer_signal_follow_on_return(context);
    }
    struct sigaction action;
    handlers_recall(number, &action);
    if (must_wait) {
        *mask |= bit;
        if (number == SPARE_TIMER_SIGNAL)
            set_held(true);
        queue_again(number, info, info->si_code == SI_TKILL);
    } else if (action.sa_handler == SIG_DFL && number == SPARE_TIMER_SIGNAL) {
        libc.sigaction(number, &action, NULL);
        queue_again(number, info, true);
        signals_change_mask(SIG_UNBLOCK, bit);
    }
    return !must_wait && action_has_handler(&action);
}

void timer_signal_forward(int number, siginfo_t *info, ucontext_t *context)
{
    if (receive(number, info, context))
        handlers_run(number, info, context);
    else
        stray_signal_undo(number, info, context);
}

struct revealed timer_signal_reveal(bool with_action)
{
    struct revealed revealed = {0};
    if (!timer_signal_is_shared())
        return revealed;
    if (timer_signal_seemingly_blocked())
        revealed.blocked = own_bit() & ~signals_change_mask(SIG_BLOCK, own_bit());
    for (size_t i = 0; with_action && i < COUNT_OF(timer_signals); i++) {
        struct sigaction action;
        handlers_recall(timer_signals[i], &action);
        if (timer_signal_has_taken(timer_signals[i]) && action.sa_handler == SIG_IGN) {
            revealed.ignored |= BIT_OF(timer_signals[i]);
            libc.sigaction(timer_signals[i], &action, NULL);
        }
    }
    return revealed;
}

void timer_signal_conceal(struct revealed revealed)
{
    for (size_t i = 0; i < COUNT_OF(timer_signals); i++)
        if (revealed.ignored & taken & BIT_OF(timer_signals[i]))
            install_handler(timer_signals[i]);
    if (revealed.blocked & own_bit())
        signals_change_mask(SIG_UNBLOCK, revealed.blocked);
}
