/* The life of the agent. It starts idle, and may then join a recording and leave it any number of
 * times, while other threads run. One thread at a time calls these, with every signal blocked. */
#pragma once

#include "wire/ring.h"
#include "wire/ticket.h"

/* What the agent can report. */
enum source { SOURCE_HEAP = 1, SOURCE_TIMERS = 2, SOURCE_API = 4, SOURCE_ALL = 7 };

enum join_result { JOIN_FAILED, JOIN_DONE, JOIN_MISSED_THREADS /* some have no timer */ };

/* Connects, unless the process is being recorded already, and turns on those of `sources` that the
 * recorder wants. `mask` is the signal mask that the caller will restore; timers may change it.
 * With WIRE_ORIGIN_EXEC the program has not begun, so no signal need be blocked and it is NULL. */
enum join_result agent_join(const struct wire_ticket *ticket, enum wire_origin origin,
                            unsigned sources, uint64_t *mask);

/* Turns every source off and disconnects. The hooks stay in place, and pass their calls on. */
void agent_leave(void);
