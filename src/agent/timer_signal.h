/* Shares the timers' signal with the program, which must not notice. For the kernel it is always
 * handled and unblocked; what the program asks for is remembered, read back and acted on here. */
#pragma once

#include "agent/agent.h"
#include "wire/system.h"

#include <signal.h>

/* Runtimes take real-time signals from both ends: the JVM has 62, and Valgrind 64. */
enum { TIMER_SIGNAL = 60 };

#define BIT_OF(number) ((uint64_t)1 << ((number)-1))
#define TIMER_BIT BIT_OF(TIMER_SIGNAL)

extern HIDDEN _Atomic bool timer_signal_is_taken;

bool timer_signal_take(void (*handler)(int, siginfo_t *, void *));

/* Makes true what the program believes. Only once no timer is left. */
void timer_signal_give_back(void);

/* Whether the program's calls are to go through the functions below. A vfork child has no timers
 * and must leave its parent's memory alone, so there this makes the beliefs true instead. */
bool timer_signal_is_shared(void);

/* As sigaction for the signal, and as pthread_sigmask. */
void timer_signal_set_action(const struct sigaction *action, struct sigaction *old);
int timer_signal_set_mask(int how, const sigset_t *set, sigset_t *old);

/* What a thread that is about to be created inherits, and how it takes that over. */
bool timer_signal_seems_blocked(void);
void timer_signal_adopt_mask(bool inherits_blocked);

/* The same for a thread that has been running with `mask`. Returns the one for it to set. */
uint64_t timer_signal_take_over_mask(uint64_t mask);

/* From the handler: treats an instance that is no timer's as the kernel would have. */
void timer_signal_forward(siginfo_t *info, ucontext_t *context);

/* A new program inherits a blocked or ignored signal, so around a launch those are made true. */
struct revealed {
    bool blocked, ignored;
};

struct revealed timer_signal_reveal(bool with_action);
void timer_signal_conceal(struct revealed revealed);

/* Masks as the kernel has them, with a bit for each signal. The first returns the old one. */
static inline uint64_t signals_change_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

static inline uint64_t signals_block_all(void)
{
    return signals_change_mask(SIG_BLOCK, UINT64_MAX);
}

static inline void signals_set_mask(uint64_t mask)
{
    signals_change_mask(SIG_SETMASK, mask);
}
