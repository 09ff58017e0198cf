/* Tells the recorder who is writing. The caller has entered the thread. */
#pragma once

#include "agent/core/thread.h"

void announce_thread(struct thread *thread, enum wire_kind kind);
void announce_image(struct thread *thread);

/* Tells of the regions that the agent has mapped for itself since the last call. */
void announce_memory(struct thread *thread);

/* Sends process.unseen. */
void announce_unseen(struct thread *thread);

/* Describes the image at a join, since the program may later hide /proc or change its arguments. */
void announce_prepare(const char *allocator_name);

/* The path of the executable. */
const char *announced_executable(void);
