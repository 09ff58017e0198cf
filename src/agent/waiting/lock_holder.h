/* Answers the recorder's questions about who holds a lock. All is safe in a signal handler. */
#pragma once

#include "agent/core/thread.h"

/* Whether a futex call wakes a thread whose wait the recorder wants explained. */
bool lock_holder_wants_wake(uintptr_t address, int operation);

/* Takes the place of syscall() for such a call. */
long lock_holder_wake(long number, uintptr_t address, long operation, long count, long fourth,
                      long fifth, long mask);

/* For a thread that has been entered, and has just sent a timer's sample. */
void lock_holder_check_sample(struct thread *thread);
