/* The signal stack that the agent lends to a thread which has none, so that a sample needs no room
 * on the program's stack. All of this concerns the calling thread, and is safe in a handler. */
#pragma once

#include "agent/common/agent.h"

#include <signal.h>

typedef void handler_function(int number, siginfo_t *info, void *context);

/* False if there is no memory for it. The thread must have a state. */
bool signal_stack_exists(void);

/* Does nothing if the program has a signal stack of its own. The thread must have a state. */
void signal_stack_lend(void);

/* The same from a handler, whose return sets the signal stack from `context`. */
void signal_stack_lend_on_return(ucontext_t *context);

void signal_stack_take_back(void);

/* Turns an answer of sigaltstack into the one that the program would get alone. */
void signal_stack_hide(stack_t *stack);

/* From the timers' handler: runs `function` on the agent's stack, unless that has no room. */
void signal_stack_call(void (*function)(void *), void *argument);

/* Whether the kernel has moved to the lent stack for the handler that got `context`. */
bool signal_stack_was_entered(const ucontext_t *context);

/* In that case, and with every signal blocked: moves the signal's frame to the interrupted stack,
 * and goes on there with `handler`. Reach it by tail calls, which keep a shadow stack in step. */
void signal_stack_leave_for(handler_function *handler, int number, siginfo_t *info, void *context);

/* Whether the handler that got `context` runs on a signal stack, the program's or the agent's. */
bool signal_stack_holds(const ucontext_t *context);

/* Whether a sample could overrun one of the program's. */
bool signal_stack_is_small(const stack_t *stack);
