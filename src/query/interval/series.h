/* Merges profiles of which some may be intervals. Those of one recording are first joined into one
 * longer interval: totals add up, what is live is the latest's, and a peak is the highest one's. */
#pragma once

#include "query/merge.h"

struct series_set {
    VEC(struct series) all;
    struct merger *others; /* NULL until there is one */
};

/* As merger_add, but it may change the profile. Start with a zeroed set. */
bool series_set_add(struct series_set *set, struct profile *profile, struct error *error);

/* Frees the set. The caller frees the result, even after a failure. */
bool series_set_finish(struct series_set *set, struct profile *result, struct error *error);
