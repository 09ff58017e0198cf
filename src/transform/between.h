/* What happened between two snapshots of one recording, as a profile of its own. Its times count
 * from the earlier one. It has no timeline, and only the stacks and processes that it needs. */
#pragma once

#include "profile/profile.h"

/* Snapshots of one recording. Any but `later` may be NULL. */
struct interval_sources {
    const struct profile *earlier; /* NULL for the start of the recording */
    const struct profile *later;   /* may be its final profile */
    const struct profile *peaks;   /* has the interval's peaks, if `later` has the whole run's */
    const struct profile *missed;  /* has those of the interval's first part, if they lack them */
    const struct profile *growth;  /* was given to growth_keep, if `later` has no history */
};

/* The caller frees the result. */
struct profile interval_between(struct interval_sources sources);

/* The same, but "live" is by how much it changed. That may be negative, so the profile cannot be
 * saved. Its peaks mean nothing. */
struct profile interval_change(const struct profile *earlier, const struct profile *later);

/* Frees the part of a snapshot that it does not need to serve as `earlier`. */
void interval_forget_history(struct profile *snapshot);

/* Says which part of the recording it is. */
void interval_add_note(struct profile *profile, uint64_t from_ns, uint64_t to_ns);
