/* A signal that the program ignores or blocks would not have ended its wait. The timers' handler
 * does, so the wait is taken up again. */
#pragma once

#include "agent/common/agent.h"

#include <signal.h>

/* From that handler, with every signal blocked. Reach it by tail calls, as handlers_run. */
void stray_signal_undo(int number, siginfo_t *info, void *context);
