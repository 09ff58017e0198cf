/* Whether a process's seccomp filters let it load and run the agent. */
#pragma once

#include "os/hold.h"
#include "wire/call_probe.h"

/* Reads them through a held thread. On success, `known` tells the agent not to probe them. */
bool sandbox_check(const struct held_thread *thread, bool uses_timers, struct known_filters *known,
                   struct error *error);

/* Whether all threads have the same ones, so that one can stand for the others. */
bool sandbox_is_uniform(pid_t pid, struct error *error);
