/* A small process that shares the recorder's process group and only watches.
 *
 * A signal sent to the group reaches the program by itself, and one sent to the recorder alone must
 * be passed on. They look the same to the recorder, but only the first reaches the sentinel too. */
#pragma once

#include "record/common/channel.h"

#include <stdbool.h>
#include <sys/types.h>

struct sentinel {
    pid_t pid; /* 0: there is none, and it is taken to have seen nothing */
    int socket;
};

/* Call with all signals blocked, before any thread is started. `last_argument` is the end of the
 * recorder's own argv, which the sentinel wipes so that `pkill -f cairn` does not match it. */
void sentinel_start(struct sentinel *sentinel, char *last_argument);

bool sentinel_saw(const struct sentinel *sentinel, int signal, uint64_t patience_ns);

/* For while the recorder is stopped. The sentinel continues it once `program` is no longer stopped,
 * or when another process needs it on `channel`, which may be NULL. */
void sentinel_guard(const struct sentinel *sentinel, pid_t program, const struct channel *channel);
void sentinel_end_guard(const struct sentinel *sentinel);

void sentinel_stop(struct sentinel *sentinel);
