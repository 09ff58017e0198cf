#pragma once

#include "profile/profile.h"

/* A copy without the timeline, the rows that are all 0, the processes that ended at time 0, and
 * whatever only they refer to. The source's histogram cells may be in any order. */
struct profile extract_used(const struct profile *source);

void histogram_sort_cells(struct profile_histogram *histogram);
