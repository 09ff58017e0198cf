#include "agent/timer_signal.h"

#include "agent/next.h"
#include "agent/thread.h"

/* The kernel or glibc drops these from every mask; glibc's own two are 32 and 33. */
#define UNBLOCKABLE (BIT_OF(SIGKILL) | BIT_OF(SIGSTOP) | BIT_OF(32) | BIT_OF(33))

_Atomic bool timer_signal_is_taken;

static void (*own_handler)(int, siginfo_t *, void *);

/* Each change takes a fresh slot, so that a handler never reads half of one. */
static struct sigaction actions[16];
static _Atomic unsigned action_count;
static _Atomic(const struct sigaction *) program_action = actions;

static _Thread_local struct {
    /* The mask with which the program blocked the signal, or 0. siglongjmp, setcontext and a
     * handler's return restore masks unseen, so this counts only while the rest is still blocked.
     */
    uint64_t blocked_with;
    bool is_held; /* really blocked, since an instance is waiting for the program */
} belief;

static uint64_t *bits_of(sigset_t *set)
{
    return &set->__val[0];
}

static bool still_holds(uint64_t blocked_with, uint64_t real_mask)
{
    return blocked_with && !(blocked_with & ~(real_mask | TIMER_BIT | UNBLOCKABLE));
}

bool timer_signal_seems_blocked(void)
{
    return timer_signal_is_taken && belief.blocked_with &&
           still_holds(belief.blocked_with, signals_change_mask(SIG_BLOCK, 0));
}

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A timer's signal is raised on the way back to user mode, so only the program's own instances
 * interrupt system calls, and it decides whether those restart. */
static bool install_handler(void)
{
    const struct sigaction *wish = program_action;
    int restart = has_handler(wish) ? wish->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction action = {.sa_sigaction = own_handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    *bits_of(&action.sa_mask) = UINT64_MAX;
    return libc.sigaction(TIMER_SIGNAL, &action, NULL) == 0;
}

bool timer_signal_take(void (*handler)(int, siginfo_t *, void *))
{
    own_handler = handler;
    program_action = actions;
    timer_signal_is_taken = libc.sigaction(TIMER_SIGNAL, NULL, actions) == 0 && install_handler();
    return timer_signal_is_taken;
}

static void make_beliefs_true(void)
{
    if (timer_signal_seems_blocked())
        signals_change_mask(SIG_BLOCK, TIMER_BIT);
    libc.sigaction(TIMER_SIGNAL, program_action, NULL);
}

void timer_signal_give_back(void)
{
    /* Discards what the timers have left pending. */
    libc.sigaction(TIMER_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    make_beliefs_true();
    timer_signal_is_taken = false;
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
    struct sigaction real;
    if (libc.sigaction(TIMER_SIGNAL, NULL, &real) == 0 && real.sa_sigaction == own_handler)
        make_beliefs_true();
    return false;
}

void timer_signal_set_action(const struct sigaction *action, struct sigaction *old)
{
    const struct sigaction *before = program_action;
    if (action) {
        struct sigaction *slot = &actions[++action_count % COUNT_OF(actions)];
        *slot = *action;
        before = atomic_exchange(&program_action, slot);
        install_handler();
    }
    if (old)
        *old = *before;
}

static void set_held(bool is_held)
{
    belief.is_held = is_held;
    timer_set_obstacle(TIMER_SIGNAL_HELD, is_held);
}

/* The program may pass one set as both arguments. */
int timer_signal_set_mask(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t allowed = {0}, before = {0};
    uint64_t asked = set ? set->__val[0] : 0, earlier = belief.blocked_with;
    bool names_it = asked & TIMER_BIT;
    bool unblocks = set && (how == SIG_UNBLOCK ? names_it : how == SIG_SETMASK && !names_it);
    bool blocks = names_it && (how == SIG_BLOCK || how == SIG_SETMASK);
    *bits_of(&allowed) = blocks && !belief.is_held ? asked & ~TIMER_BIT : asked;

    /* A waiting instance arrives as soon as the call returns, and must find the belief changed. */
    if (unblocks)
        belief.blocked_with = 0;
    if (unblocks && belief.is_held)
        set_held(false);
    int error = libc.pthread_sigmask(how, set ? &allowed : NULL, &before);
    if (error)
        return error;

    uint64_t mask = *bits_of(&before);
    bool was_believed = still_holds(earlier, mask);
    mask |= was_believed ? TIMER_BIT : 0;
    if (old)
        *bits_of(old) = mask;
    if (set)
        mask = how == SIG_BLOCK ? mask | asked : how == SIG_UNBLOCK ? mask & ~asked : asked;
    /* If a handler's mask is all that blocks it, that ends with the handler. */
    bool is_believed = blocks || (!unblocks && was_believed);
    belief.blocked_with = is_believed ? mask : 0;
    return 0;
}

uint64_t timer_signal_take_over_mask(uint64_t mask)
{
    if (belief.is_held || !(mask & TIMER_BIT))
        return mask;
    belief.blocked_with = mask;
    return mask & ~TIMER_BIT;
}

void timer_signal_adopt_mask(bool inherits_blocked)
{
    uint64_t mask = signals_change_mask(SIG_BLOCK, 0);
    belief.blocked_with = inherits_blocked || mask & TIMER_BIT ? mask | TIMER_BIT : 0;
    if (mask & TIMER_BIT)
        signals_change_mask(SIG_UNBLOCK, TIMER_BIT);
}

/* The kernel lets a thread forge the sender only under its own id, which also names its process. */
static void queue_again(siginfo_t *info, bool to_this_thread)
{
    long tid = SYSTEM_CALL(SYS_gettid);
    if (to_this_thread)
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), tid, TIMER_SIGNAL, info);
    else
        SYSTEM_CALL(SYS_rt_sigqueueinfo, tid, TIMER_SIGNAL, info);
}

void timer_signal_forward(siginfo_t *info, ucontext_t *context)
{
    uint64_t *mask = bits_of(&context->uc_sigmask);
    struct sigaction action = *program_action;
    /* One that arrives while it is held was let in by sigsuspend or its kin. */
    if (still_holds(belief.blocked_with, *mask) && !(*mask & TIMER_BIT)) {
        *mask |= TIMER_BIT;
        set_held(true);
        queue_again(info, info->si_code == SI_TKILL);
    } else if (action.sa_handler == SIG_DFL) {
        libc.sigaction(TIMER_SIGNAL, &action, NULL);
        queue_again(info, true);
        signals_change_mask(SIG_UNBLOCK, TIMER_BIT);
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            timer_signal_set_action(&(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        signals_set_mask(*mask | *bits_of(&action.sa_mask) |
                         (action.sa_flags & SA_NODEFER ? 0 : TIMER_BIT));
        action.sa_sigaction(TIMER_SIGNAL, info, context);
    }
}

struct revealed timer_signal_reveal(bool with_action)
{
    struct revealed revealed = {0};
    if (!timer_signal_is_shared())
        return revealed;
    revealed.blocked =
        timer_signal_seems_blocked() && !(signals_change_mask(SIG_BLOCK, TIMER_BIT) & TIMER_BIT);
    revealed.ignored = with_action && program_action->sa_handler == SIG_IGN;
    if (revealed.ignored)
        libc.sigaction(TIMER_SIGNAL, program_action, NULL);
    return revealed;
}

void timer_signal_conceal(struct revealed revealed)
{
    if (revealed.ignored)
        install_handler();
    if (revealed.blocked)
        signals_change_mask(SIG_UNBLOCK, TIMER_BIT);
}
