/* The thread that saves the profile so far at intervals, in case the recorder is killed. */
#pragma once

#include "record/ongoing.h"

struct checkpoints {
    const struct ongoing *ongoing;
    const char *path;
    uint64_t interval_ns; /* 0: none */

    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */
};

/* Set the first three members beforehand. */
void checkpoints_start(struct checkpoints *checkpoints);

/* Waits for one that is being written. */
void checkpoints_stop(struct checkpoints *checkpoints);
