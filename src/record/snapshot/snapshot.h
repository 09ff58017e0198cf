/* Copies the ledger's totals into a profile, which any thread can then finish and write. */
#pragma once

#include "record/cpu/tracker.h"
#include "record/heap/ledger.h"
#include "record/resident/monitor.h"
#include "record/wall/tracker.h"

struct snapshot {
    struct profile profile;   /* with packed changes, and no modules, functions or locations */
    size_t location_count;    /* that its stacks refer to */
    uint32_t command_process; /* the last image of the command's own process, or PROFILE_NONE */
    uint64_t copying_ns;      /* the CPU time that it took the draining thread */
    bool stays_packed;        /* for its taker to set, if the profile will only be written */
};

struct snapshot_sources {
    struct ledger *ledger;
    struct monitor *monitor;
    const struct cpu_tracker *cpu;   /* NULL without perf events */
    const struct wall_tracker *wall; /* NULL without wall time */
    uint32_t command_pid;
    bool is_final;      /* nothing more will be reported, and the ledger is only freed after it */
    bool ends_interval; /* it has the peaks since the last such snapshot, and no history of rows */
    uint64_t kernel_cpu_ns; /* the kernel's total, once every process has ended; until then 0 */
};

/* On the draining thread. */
void snapshot_take(struct snapshot *snapshot, const struct snapshot_sources *sources);
