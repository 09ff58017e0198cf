/* Runs the agent's deeper work on a stack of its own, since a hook may be called with only a few
 * hundred bytes left on the program's.
 *
 * Signals are blocked meanwhile. So no handler runs on a side stack or jumps away from it, and no
 * collector that stops threads by a signal finds one there. That is also why a few stacks can serve
 * all threads. It costs up to four system calls, so it is not for every event. */
#pragma once

#include "agent/common/agent.h"

/* Calls may nest. If there is no memory for a stack, the work runs where it is. */
void side_stack_run(void (*work)(void *), void *argument);

/* Whether the calling thread is doing such work. */
bool side_stack_is_in_use(void);

/* Only switches stacks. Unwinders find their way back through its frame. */
HIDDEN void run_on_stack(void *argument, void (*work)(void *), void *top);

/* In a forked child: the threads that were using the others have not come along. */
void side_stack_free_all(void);
