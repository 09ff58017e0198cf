/* Threads that share a list of tasks with their caller, and sleep between lists. */
#pragma once

#include <stddef.h>

struct workers;

/* Calls `run` for each index below `count`, and returns when all have. Up to `helpers` other
 * threads take part, or fewer if they cannot be started. `*workers` is NULL at first. */
void workers_run(struct workers **workers, size_t helpers, void (*run)(void *context, size_t index),
                 void *context, size_t count);

/* Takes NULL too. */
void workers_stop(struct workers *workers);
