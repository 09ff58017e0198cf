/* The thread that looks at the program's threads through /proc. */
#pragma once

#include "record/wall/census.h"

struct wall_sampler;

/* Of the ledger it keeps only what any thread may use: the stacks and the pauses. */
struct wall_sampler *wall_sampler_start(struct ledger *ledger, pid_t first_pid, number_list elders);

/* Holds the thread still, with its totals up to date, until wall_sampler_resume. */
const struct census *wall_sampler_pause(struct wall_sampler *sampler);
void wall_sampler_resume(struct wall_sampler *sampler);

/* Ends the thread and takes a last look. It can still be paused. */
void wall_sampler_finish(struct wall_sampler *sampler);

void wall_sampler_free(struct wall_sampler *sampler);
