/* The process that starts one run, times it and clears up after it. It has a session of its own, so
 * the terminal's signals do not disturb the clock, and every child that it has is the run's. */
#pragma once

#include "compare/run.h"

#include <signal.h>

/* Call in a new child of `parent`, with the run's files open. SIGTERM or the parent's death ends
 * the run early. The command gets `mask`. False if it could not be started. */
bool keeper_run(pid_t parent, const struct launch *launch, const sigset_t *mask, struct run *run);
