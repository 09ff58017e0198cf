/* Saves the profile so far at intervals, in case the recorder is killed. */
#pragma once

#include "record/ongoing.h"
#include "record/ticker.h"

struct checkpoints {
    struct ongoing *ongoing;
    const char *path;
    struct ticker ticker; /* stopping it ends them */
};

/* Set the first two members beforehand. An interval of 0 is none. */
void checkpoints_start(struct checkpoints *checkpoints, uint64_t interval_ns);
