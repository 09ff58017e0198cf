/* The agent's side of include/cairn.h. Each entry is safe in a signal handler. */
#pragma once

#include "agent/agent.h"

/* Makes confstr answer the header's question. Only while the agent starts. */
void api_hook(void);

/* Asks something of the recorder (an enum wire_request), in the order of this thread's events, and
 * waits for its answer. 0 if it is refused or nothing is being recorded. */
uint32_t api_request(struct caller caller, uint32_t request, const char *text);
