/* The thread that saves the profile so far at intervals, in case the recorder is killed. */
#pragma once

#include "record/collector.h"

struct checkpoints {
    struct collector *collector;
    char *const *command;
    const char *path;
    uint64_t interval_ns; /* 0: none */

    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */
};

/* Set the first four members beforehand. */
void checkpoints_start(struct checkpoints *checkpoints);

/* Waits for one that is being written. */
void checkpoints_stop(struct checkpoints *checkpoints);

/* Gives a snapshot its command and the names found so far. */
void snapshot_complete(struct snapshot *snapshot, struct namer *namer, char *const *command);
