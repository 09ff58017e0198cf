/* The blocks that IFUNC resolvers allocate and free before the agent can start. */
#pragma once

#include "agent/common/agent.h"

/* Either address may be 0. */
void early_blocks_note(struct caller caller, uintptr_t freed, uintptr_t obtained, size_t size);

/* Sends them if the heap is recorded, and forgets them. */
void early_blocks_report(void);
