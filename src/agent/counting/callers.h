/* What the code before a return address says of a call. For a side stack. */
#pragma once

#include "agent/common/agent.h"
#include "unwind/rule.h"

/* The function that the instruction calls, if that is always the same; otherwise 0. */
uintptr_t callers_find_called(uintptr_t return_address);

/* For a return address in the agent. If the call is a hook's, which passes the program's call on,
 * the rule for the hook's frame. RULE_UNKNOWN if the agent calls for its own ends. */
unwind_rule callers_find_hook_rule(uintptr_t return_address, uintptr_t point);
