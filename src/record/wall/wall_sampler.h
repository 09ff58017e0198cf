/* The thread that looks at the program's threads through /proc. */
#pragma once

#include "record/wall/census.h"

struct wall_sampler;

/* `start_ns` is the recording's, on CLOCK_MONOTONIC. */
struct wall_sampler *wall_sampler_start(struct stacks *stacks,
                                        const struct record_settings *settings, pid_t first_pid,
                                        uint64_t start_ns);

/* Holds the thread still, with its totals up to date, until wall_sampler_resume. */
const struct census *wall_sampler_pause(struct wall_sampler *sampler);
void wall_sampler_resume(struct wall_sampler *sampler);

/* Ends the thread and takes a last look. It can still be paused. */
void wall_sampler_finish(struct wall_sampler *sampler);

void wall_sampler_free(struct wall_sampler *sampler);
