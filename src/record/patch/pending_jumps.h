/* Writes the jumps that an agent has left unwritten, because it joined a running program. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Holds all threads of the process, at a moment when none is among the instructions that a jump
 * replaces, and writes all jumps or none. Set `control->writes_jumps` before the agent joins, and
 * call this after its join, while no thread is held, with what it left in `control->pending_jumps`.
 */
bool pending_jumps_write(pid_t pid, uint64_t first_list, struct error *error);

/* Puts the functions' own bytes back, once the agent has left. A later join offers the jumps again.
 */
bool pending_jumps_undo(pid_t pid, uint64_t first_list, struct error *error);
