/* What happened between two snapshots of one recording, as a profile of its own. Its times count
 * from the earlier one. It has no timeline, and only the stacks and processes that it needs. */
#pragma once

#include "profile/profile.h"

/* The beginnings of its notes. */
#define INTERVAL_NOTE "This is a part of a longer recording"
#define INTERVAL_PEAK_NOTE "The peak is the highest of the instants that were stored"

enum interval_live {
    LIVE_AT_END,
    /* By how much it changed. That may be negative, so the profile cannot be saved. */
    LIVE_CHANGE,
};

/* `earlier` is NULL for the start of the recording, and `later` may be its final profile. The
 * caller frees the result. */
struct profile interval_between(const struct profile *earlier, const struct profile *later,
                                enum interval_live live);

/* Frees the part of a snapshot that it does not need to serve as `earlier`. */
void interval_forget_history(struct profile *snapshot);

/* Says which part of the recording it is. */
void interval_add_note(struct profile *profile, uint64_t from_ns, uint64_t to_ns);
