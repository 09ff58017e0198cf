/* The library's end of the mailbox. There is a recorder while either profile is on. With the lock
 * held.
 */
#pragma once

#include "gperftools/library/state.h"

/* Asks for a profile at `path`, of a recorder that is started if need be, and joins it if it needs
 * the agent. False after a message. Under `cairn record` it says so and starts nothing. */
bool recorder_begin(enum mail_kind kind, const char *path, bool removes_old_dumps);

/* Waits for the answer. NULL if there is no recorder; and after a message, if it failed. */
const struct mail_answer *recorder_ask(enum mail_kind kind, uint64_t offset);

/* Under `cairn record`, names this instant in its profile. */
void recorder_mark(const char *name);

void recorder_add_note(enum mail_note note);

/* Call after a profile has been turned off: lets go of whatever the other does not need. */
void recorder_release(void);
