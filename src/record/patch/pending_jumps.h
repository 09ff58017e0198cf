/* Writes the jumps that an agent has left unwritten, because it joined a running program. */
#pragma once

#include "base/error.h"
#include "wire/control.h"

#include <sys/types.h>

/* Holds all threads of the process, at a moment when none is among the instructions that a jump
 * replaces, and writes all jumps or none. Set `control->writes_jumps` before the agent joins, and
 * call this after its join, while no thread is held. */
bool pending_jumps_write(pid_t pid, struct wire_control *control, struct error *error);
