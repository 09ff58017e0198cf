/* Tells the recorder who is writing. The caller has entered the thread. */
#pragma once

#include "agent/core/thread.h"

void announce_thread(struct thread *thread, enum wire_kind kind);
void announce_image(struct thread *thread);

/* Tells of the regions that the agent has mapped for itself since the last call. */
void announce_memory(struct thread *thread);

/* Sends process.unseen. */
void announce_unseen(struct thread *thread);

/* Adds to it, and sends what is new. This one enters the thread itself. */
void report_unseen(struct caller caller, enum wire_unseen reason);

/* The caller has entered the thread. The text may be NULL, and is cut to fit `room` bytes. */
void send_message(struct thread *thread, enum wire_kind kind, int64_t value, const char *text,
                  size_t room);

/* A linked allocator has come into use. `name` is that of all together, for forked children too. */
void announce_allocator(struct thread *thread, const char *name);

/* Describes the image at a join, since the program may later hide /proc or change its arguments. */
void announce_prepare(const char *allocator_name);

/* The path of the executable. */
const char *announced_executable(void);
