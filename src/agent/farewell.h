/* The end of an image. Its highest RSS is lost at exec and exit, so the recorder gets a moment to
 * read /proc first. */
#pragma once

#include "agent/thread.h"

/* Whether the caller is the image itself, and not a vfork child that borrows its memory. */
bool farewell_is_own_process(void);

/* Call before and after sending an event that waits for release. */
void farewell_prepare(struct thread *thread);
void farewell_wait(struct thread *thread);
