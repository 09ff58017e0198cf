/* Saves a profile of each interval of a recording. */
#pragma once

#include "record/ongoing.h"
#include "record/ticker.h"
#include "service/rotation.h"

struct intervals {
    struct ongoing *ongoing;
    struct rotation rotation;
    struct ticker ticker;
    struct profile earlier; /* the snapshot at which the last file ends, once there is one */
};

void intervals_start(struct intervals *intervals, struct ongoing *ongoing, uint64_t every_ns,
                     struct rotation rotation);

/* Waits for one that is being written. */
void intervals_stop(struct intervals *intervals);

/* Saves the last one, up to the end of the recording. */
void intervals_finish(struct intervals *intervals, const struct profile *whole);

void intervals_free(struct intervals *intervals);
