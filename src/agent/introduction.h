/* Tells the recorder who is writing. The caller has entered the thread. */
#pragma once

#include "agent/thread.h"

void introduce_thread(struct thread *thread, enum wire_kind kind);
void introduce_image(struct thread *thread);

/* Reads what the two need while it can still be read: before the program runs. */
void introduction_prepare(void);

/* The path of the executable. */
const char *introduction_executable(void);
