/* Lets the program's own unwinder step out of a trampoline, as it must if a signal handler throws
 * or takes a backtrace there. Unwinders ask _dl_find_object for the tables of an address. */
#pragma once

#include "agent/common/agent.h"

/* Call it as the functions of agent/loader/redirect.h. */
void trampoline_frames_hook(bool (*is_in_trampoline)(uintptr_t address));
