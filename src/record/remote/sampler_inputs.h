/* What the two samplers that work from outside the program are given. Any thread may use these. */
#pragma once

#include "os/procfs.h"
#include "record/code/stacks.h"
#include "record/common/lock_inquiry.h"
#include "record/common/pauses.h"
#include "record/common/settings.h"
#include "record/processes/table.h"

struct sampler_inputs {
    struct stacks *stacks;
    struct pauses *pauses;
    struct process_table *processes;
    struct record_settings settings;
    uint32_t first_pid;   /* 0 for the whole system */
    uint64_t start_ns;    /* of the recording, on CLOCK_MONOTONIC */
    number_list attached; /* the processes of -p that were there before */
    struct lock_inquiry *lock_inquiry;
};

static inline uint64_t since_start(const struct sampler_inputs *inputs, uint64_t monotonic_ns)
{
    return monotonic_ns > inputs->start_ns ? monotonic_ns - inputs->start_ns : 0;
}
