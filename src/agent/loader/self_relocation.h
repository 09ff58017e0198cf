/* The loader relocates a preloaded library last, and runs other libraries' IFUNC resolvers before.
 * A resolver may call a hook, which then finds no pointer of the agent's filled in. Every
 * function on the way here is declared hidden, or the compiler might call it through a pointer. */
#pragma once

#include "agent/common/agent.h"

/* Does the loader's work for it, unless that is done. Until the loader gets to the agent and does
 * it again, the agent's thread-local variables work for the calling thread only. */
HIDDEN void self_relocate(void);
