/* What the agent blocks while no handler of the program's may run.
 *
 * The kernel discards an ignored signal at once, unless the thread that it is aimed at blocks it.
 * Then it wakes another thread with it, whose epoll_wait fails with EINTR. So the ignored signals
 * that programs get unasked are blocked only once they have a handler. */
#pragma once

#include "agent/common/agent.h"

/* A mask. Safe in a signal handler, and costs up to two system calls. */
uint64_t handled_signals_mask(void);
