/* Opens perf events: a CPU clock and page faults, each with registers and a copy of the stack, and
 * the records of mappings, names, forks, exits and switches. All go to one ring for each CPU. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

enum perf_scope {
    PERF_SCOPE_CHILD,   /* what the calling thread forks from now on, from its exec */
    PERF_SCOPE_PROCESS, /* one that is running, and what it starts */
    PERF_SCOPE_SYSTEM,
};

/* What a sample holds, in this order. Only a page fault has an address. */
#define PERF_SAMPLE_FIELDS                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct perf_ring {
    int cpu;
    int file;
    struct perf_event_mmap_page *page; /* followed by the data */
    size_t size;                       /* of the data */
};

struct perf_events {
    enum perf_scope scope;
    uint64_t period_ns;
    bool sees_kernel;
    VEC(struct perf_ring) rings;
    VEC(int) clocks, faults;
};

/* A refusal names the setting or capability that is missing. */
bool perf_events_open(struct perf_events *events, enum perf_scope scope, pid_t pid, uint32_t hz,
                      struct error *error);

/* By the kernel's counters. */
uint64_t perf_events_count_faults(const struct perf_events *events);

void perf_events_stop(const struct perf_events *events);
void perf_events_close(struct perf_events *events);
