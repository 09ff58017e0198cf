/* Calls that wait for the recorder. */
#pragma once

#include "agent/core/thread.h"

enum { MAX_NAME_BYTES = 128 }; /* of a mark, a counter or a pool */

/* The caller has entered the thread. The text may be NULL, and is cut to fit `room` bytes. */
void send_message(struct thread *thread, enum wire_kind kind, int64_t value, const char *text,
                  size_t room);

/* Asks something of the recorder, in the order of this thread's events, and waits for its answer.
 * 0 if it is refused or nothing is being recorded. A scan may see the frames from `caller` out. */
uint32_t ask_recorder(struct caller caller, enum wire_request request, const char *text);
