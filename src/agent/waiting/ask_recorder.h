/* Calls that wait for the recorder. */
#pragma once

#include "agent/core/thread.h"

/* Asks something of the recorder, in the order of this thread's events, and waits for its answer.
 * 0 if it is refused or nothing is being recorded. A scan may see the frames from `caller` out. */
uint32_t ask_recorder(struct caller caller, enum wire_request request, const char *text);
