/* The agent's side of `cairn record -p`. */
#pragma once

#include "agent/common/agent.h"
#include "wire/attach/request.h"

/* The library's entry point. The thread has the signals blocked that have handlers. */
HIDDEN void agent_attach(struct attach_request *request, int socket);

/* Whether the library came by that way, so that the program has long been running. */
bool attach_has_loaded_agent(void);
