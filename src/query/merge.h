/* Adds up profiles, one at a time, into an ordinary profile. Equal stacks are stored once and
 * processes and threads fold by name, so the result grows only with what is new. It has no
 * timeline, and its warnings say what its figures mean. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct merger;

struct merger *merger_new(void);

/* The profile must be valid, and may be freed afterwards. It is refused, and nothing changes, if a
 * metric has another unit than before or a total would overflow. */
bool merger_add(struct merger *merger, const struct profile *profile, struct error *error);

/* For the intervals of one run, as query/interval/series.h prepares them. Processes and threads
 * keep their ids, and it adds no warnings. */
struct merger *merger_new_for_one_run(void);
bool merger_add_part(struct merger *merger, const struct profile *profile, bool is_latest,
                     struct error *error);

/* Frees the merger. The caller frees the profile, which is valid. */
void merger_finish(struct merger *merger, struct profile *result);
