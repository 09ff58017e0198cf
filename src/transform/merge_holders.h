/* Holders in merges and intervals. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The scans of a merge, until it is finished. A zeroed one is empty. */
struct merged_scans {
    VEC(struct merged_scan) all;
    size_t inputs;  /* that had any */
    uint64_t bound; /* no sum in the result is above it */
};

/* Where a profile's processes and stacks are in another. */
struct renumbering {
    const uint32_t *processes, *stacks;
};

/* Call it before either of the next two. It fails, and nothing changes, if a sum could overflow. */
bool merged_scans_reserve(struct merged_scans *scans, const struct profile *profile,
                          struct error *error);

/* Of separate runs: the scans of one moment add up, holder by holder. */
void merged_scans_add_run(struct merged_scans *scans, const struct profile *profile,
                          struct renumbering numbers);

/* Of intervals of one run: a process keeps its highest scan near a peak, and while it runs, the
 * end is that of the latest interval. */
void merged_scans_add_part(struct merged_scans *scans, const struct profile *profile,
                           struct renumbering numbers, bool is_latest);

/* Moves them into the sum, and leaves `scans` empty. */
void merged_scans_finish(struct merged_scans *scans, struct profile *sum);

/* Gives `target` the scans of `source` from a time on, which then count from that time. */
void copy_scans(struct profile *target, const struct profile *source, struct renumbering numbers,
                uint64_t from_ns);
