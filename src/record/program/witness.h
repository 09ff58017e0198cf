/* A small process that shares the recorder's process group and only watches.
 *
 * A signal sent to the group reaches the program by itself, and one sent to the recorder alone must
 * be passed on. They look the same to the recorder, but only the first reaches the witness too. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0: there is none, and it is taken to have seen nothing */
    int socket;
};

/* Call with all signals blocked, before any thread is started. `last_argument` is the end of the
 * recorder's own argv, which the witness wipes so that `pkill -f cairn` does not match it. */
void witness_start(struct witness *witness, char *last_argument);

bool witness_saw(const struct witness *witness, int signal);

/* Until the next question: continue the recorder if `program` is not stopped. */
void witness_guard(const struct witness *witness, pid_t program);

void witness_stop(struct witness *witness);
