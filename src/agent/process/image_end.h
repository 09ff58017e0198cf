/* The end of an image. Its highest RSS is lost at exec and exit, so the recorder gets a moment to
 * read /proc first. */
#pragma once

#include "agent/core/thread.h"

/* Whether the caller is the image itself, and not a vfork child that borrows its memory. */
bool image_end_is_own_process(void);

/* Call before and after sending an event that waits for release. */
void image_end_prepare(struct thread *thread);
void image_end_wait(struct thread *thread);
