/* Copies the ledger's totals into a profile, which any thread can then finish and write. */
#pragma once

#include "record/ledger/ledger.h"
#include "record/perf/tasks.h"
#include "record/resident/monitor.h"
#include "record/wall/census.h"

struct snapshot {
    struct profile profile;   /* all but the modules, functions, frames and locations */
    size_t location_count;    /* that its stacks refer to */
    uint32_t command_process; /* the last image of the command's own process, or PROFILE_NONE */
};

struct snapshot_sources {
    struct ledger *ledger;
    struct monitor *monitor;
    const struct tasks *tasks;   /* NULL without perf events */
    const struct census *census; /* NULL without wall time */
    uint32_t command_pid;
    bool is_final; /* nothing more will be reported, and the ledger is only freed after it */
    uint64_t kernel_cpu_ns; /* the kernel's total, once every process has ended; until then 0 */
};

/* On the draining thread. */
void snapshot_take(struct snapshot *snapshot, const struct snapshot_sources *sources);
