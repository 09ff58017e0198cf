/* Starts timers in the threads that were there before a late join. */
#pragma once

#include "agent/common/agent.h"

/* Call after timer_resume. `mask` is as for agent_join. False if a thread was left without one. */
bool running_threads_start_timers(uint64_t *mask);
