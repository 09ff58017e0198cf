/* Copies the ledger's totals into a profile, which any thread can then finish and write. */
#pragma once

#include "record/ledger/ledger.h"
#include "record/resident/monitor.h"

struct snapshot {
    struct profile profile;   /* all but the modules, functions, frames and locations */
    size_t location_count;    /* that its stacks refer to */
    uint32_t command_process; /* the last image of the command's own process, or PROFILE_NONE */
};

/* On the draining thread. `is_final`: programs that have not reported by now never will. */
void snapshot_take(struct snapshot *snapshot, struct ledger *ledger, struct monitor *monitor,
                   uint32_t command_pid, bool is_final);
