#pragma once

#include "patch/allocators/named.h"
#include "patch/counting/patterns.h"
#include "profile/profile.h"
#include "wire/scan.h"

/* What a recording takes in. */
struct record_settings {
    bool heap, wall;
    uint32_t sample_bytes; /* the mean gap between its samples; 0: exact */
    uint64_t sample_seed;
    enum profile_cpu_source cpu;
    bool has_shunned_timers; /* and so `cpu` is off, although samples were wanted */
    uint32_t hz;
    bool follows_children;
    uint32_t attached_pid;        /* of a process that was running before; or 0 */
    bool takes_in_children;       /* those that it had by then, and their descendants */
    enum scan_mode scans;         /* SCAN_NEVER unless the heap is exact */
    struct named_functions named; /* borrowed */
    count_patterns counted;       /* likewise */
};

#define TIMERS_DISTURB_GVISOR                                                                  \
    "gVisor has no perf events, and its timers can make the program's waits fail with EINTR. " \
    "If the program can bear that, record with --cpu timer"

static inline bool settings_need_agent(const struct record_settings *settings)
{
    return settings->heap || settings->counted.count || settings->cpu == PROFILE_CPU_TIMER;
}
