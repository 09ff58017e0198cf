/* Makes whole profiles of a recording, while it goes on and at its end. */
#pragma once

#include "base/error.h"
#include "record/collector/collector.h"

struct recording {
    struct collector *collector;
    char *const *command; /* as profiles give it */
    const char *name;     /* these two name its files: NAME.PID.cairn */
    uint32_t pid;
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    void (*on_trouble)(const char *message);
    _Atomic uint64_t held_ns; /* how long a debugger has kept that process stopped */
    _Atomic bool has_failed_to_save;
};

/* The profile so far, which the caller frees. Any thread but the draining one may call it, and
 * several at once, until collector_finish. It waits a little for names that are still being read.
 */
void recording_snapshot(const struct recording *recording, struct profile *profile);

/* The same in less time and memory, for a profile that is only written: its changes are packed. */
void recording_snapshot_for_file(const struct recording *recording, struct profile *profile);

/* Packed too: as collector_snapshot_with_holders; and with holders if the recording has them. */
bool recording_snapshot_with_holders(const struct recording *recording, struct profile *profile,
                                     struct error *error);
void recording_snapshot_to_keep(const struct recording *recording, struct profile *profile);

/* The same, as collector_end_interval. */
void recording_end_interval(const struct recording *recording, struct profile *profile);

/* Frees such a profile, and returns free memory to the system: each thread that handles one would
 * otherwise keep as much as it has ever needed. */
void recording_release_snapshot(struct profile *profile);

/* A finished profile's "live" includes what processes left as they ended. This takes that out, for
 * one that is still running. */
void profile_set_running(struct profile *profile);

/* Only the first time, since a full disk would repeat it for as long as the program runs. */
void recording_report_failed_save(struct recording *recording, const struct error *error);

/* Gives a snapshot its command and the names found so far. */
void snapshot_complete(struct snapshot *snapshot, struct symbolizer *symbolizer,
                       char *const *command);

/* The same, with what else is known of the recording, after a limited wait for more names. From any
 * thread. */
void recording_complete(const struct recording *recording, struct snapshot *snapshot,
                        uint64_t patience_ns);
