/* Which processes have paused their recording, and when. The draining thread enters a pause, and
 * the samplers ask about it a moment later. */
#pragma once

#include "base/vec.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Times are on CLOCK_MONOTONIC. */
struct pause {
    uint32_t pid;
    uint64_t from_ns, until_ns; /* the latter is UINT64_MAX while it lasts */
};

/* A zeroed one is empty. */
struct pauses {
    _Atomic bool has_any;
    pthread_mutex_t lock;
    VEC(struct pause) recent; /* in order of beginning */
};

void pauses_begin(struct pauses *pauses, uint32_t pid, uint64_t time_ns);
void pauses_end(struct pauses *pauses, uint32_t pid, uint64_t time_ns);

/* Knows only of the latest second or so. */
bool pauses_cover(struct pauses *pauses, uint32_t pid, uint64_t time_ns);
