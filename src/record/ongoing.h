/* Makes whole profiles of a recording, while it goes on and at its end. */
#pragma once

#include "record/collector.h"

struct ongoing {
    struct collector *collector;
    char *const *command; /* as profiles give it */
    const char *name;     /* these two name its files: NAME.PID.cairn */
    uint32_t pid;
    _Atomic uint64_t held_ns; /* how long a debugger has kept that process stopped */
};

/* The profile so far, which the caller frees. Any thread but the draining one may call it, and
 * several at once, until collector_finish. It waits a little for names that are still being read.
 */
void ongoing_profile(const struct ongoing *ongoing, struct profile *profile);

/* Gives a snapshot its command and the names found so far. */
void snapshot_complete(struct snapshot *snapshot, struct namer *namer, char *const *command);

/* The same, with what else is known of the recording. */
void ongoing_complete(const struct ongoing *ongoing, struct snapshot *snapshot);
