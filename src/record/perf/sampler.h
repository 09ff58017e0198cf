/* The thread that reads perf events and walks their stacks. */
#pragma once

#include "record/perf/tasks.h"

struct sampler;

/* The events must outlast it. */
struct sampler *sampler_start(const struct perf_events *events, struct stacks *stacks,
                              struct pauses *pauses, uint32_t first_pid, bool follows_children,
                              uint64_t start_ns);

/* Holds the thread still, with its totals up to date, until sampler_resume. */
const struct tasks *sampler_pause(struct sampler *sampler);
void sampler_resume(struct sampler *sampler);

void sampler_stop(struct sampler *sampler);
