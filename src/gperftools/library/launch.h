/* Starts the recorder so that the program cannot tell: it is not the program's child, and has a
 * session of its own and none of the program's descriptors. With the lock held; safe in a handler.
 */
#pragma once

#include "gperftools/library/state.h"

/* Sets the state's mailbox, recorder and reaper. Returns NULL, or why it failed. */
const char *launch_recorder(void);
