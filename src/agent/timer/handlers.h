/* Runs the program's signal handlers where the kernel cannot be left to it.
 *
 * A handler with SA_ONSTACK would land on the agent's signal stack, and one with a full mask would
 * hide its time from the timers. So the kernel gets a wrapper for those, which runs them on the
 * stack and with the mask that they have alone. The program still reads back what it set. */
#pragma once

#include "agent/common/agent.h"

#include <signal.h>

static inline bool action_has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* As sigaction, for a signal that the timers have not taken. */
int handlers_set(int number, const struct sigaction *action, struct sigaction *old);

/* What the program knows a handler as that libc has returned. */
sighandler_t handlers_unwrap(int number, sighandler_t handler);

/* Sets every action again, so that it gains or loses its wrapper as timers begin or end. */
void handlers_set_all_again(void);

/* The program's action for a signal that the timers have taken. */
void handlers_remember(int number, const struct sigaction *action);
void handlers_recall(int number, struct sigaction *action);

/* Call before a wait with a temporary mask, from the frame at `sp`, and with NULL afterwards. */
void handlers_expect_wait(const sigset_t *mask, uintptr_t sp);

/* From a handler that blocks every signal: runs the remembered handler as the kernel would. */
void handlers_run(int number, siginfo_t *info, void *context);

/* Whether the timers' signal has waited for a handler, and `context` is where that returned to. */
bool handlers_delayed(const ucontext_t *context);

/* Where such a handler was entered from, if nothing but a call has happened since; or 0. */
uintptr_t handlers_diverted_from(const ucontext_t *context);
