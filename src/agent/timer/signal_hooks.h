/* The hooks through which the program sees its own settings for the timers' signal. */
#pragma once

#include "agent/common/agent.h"

#include <signal.h>

/* They are not exported, so a recording without timers has none. False if they could not be put in
 * place.  */
bool signal_hook(void);

/* What must take the place of this call of syscall(), or NULL. */
void *signal_hook_for_system_call(long call, int first_argument);

/* The hook on sigaltstack. It remembers a small one, since no call tells of another thread's. */
int signal_set_stack(const stack_t *stack, stack_t *old);
extern HIDDEN _Atomic bool signal_has_seen_small_stack;
