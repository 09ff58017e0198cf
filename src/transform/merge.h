/* Adds up profiles, one at a time, into an ordinary profile. Equal stacks are stored once and
 * processes and threads fold by name, so the result grows only with what is new. It has no
 * timeline, and its notes say what its figures mean. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum merge_kind { MERGE_RUNS, MERGE_INTERVALS };

struct merger *merger_new(enum merge_kind kind);

/* The profile must be valid, and may be freed afterwards. It is refused, and nothing changes, if a
 * metric has another unit than before or a total would overflow. */
bool merger_add(struct merger *merger, const struct profile *profile, struct error *error);

/* For MERGE_INTERVALS: those of one run, as a series_set prepares them. Processes and threads keep
 * their ids, and it adds no notes. */
bool merger_add_part(struct merger *merger, const struct profile *profile, bool is_latest,
                     struct error *error);

/* Frees the merger. The caller frees the profile, which is valid. */
void merger_finish(struct merger *merger, struct profile *result);

/* Merges profiles of which some may be intervals. Those of one recording are first joined into one
 * longer interval: totals add up, what is live is the latest's, and a peak is the highest one's. */
struct series_set {
    VEC(struct series) all;
    struct merger *others; /* NULL until there is one */
};

/* As merger_add, but it may change the profile. Start with a zeroed set. */
bool series_set_add(struct series_set *set, struct profile *profile, struct error *error);

/* Frees the set. The caller frees the result, even after a failure. */
bool series_set_finish(struct series_set *set, struct profile *result, struct error *error);
