/* Saves a profile of each interval of a recording. */
#pragma once

#include "record/collector/recording.h"
#include "record/common/ticker.h"
#include "service/rotation.h"

struct intervals {
    struct recording *recording;
    struct rotation rotation;
    struct ticker ticker;   /* stopping it waits for a file that is being written */
    struct profile earlier; /* the snapshot at which the last file ends, once there is one */
    struct profile missed;  /* the latest since then, with the peaks of all that were not saved */
    struct profile growth;  /* the latest that was searched for growth */
    uint64_t growth_due_ns; /* CLOCK_MONOTONIC */
    uint64_t tick_count;
    bool has_told_of_delay;
};

void intervals_start(struct intervals *intervals, struct recording *recording, uint64_t every_ns,
                     struct rotation rotation);

/* Saves the interval that ends with the recording. */
void intervals_save_last(struct intervals *intervals, const struct profile *whole);

void intervals_free(struct intervals *intervals);
