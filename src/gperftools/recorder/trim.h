/* Cuts what a shared capture has recorded down to what one of the two profiles is about. */
#pragma once

#include "profile/profile.h"

void trim_to_heap(struct profile *profile);
void trim_to_cpu(struct profile *profile);

/* Takes the costs of an earlier snapshot of the same capture out of a CPU profile. The timeline
 * goes too, since it covers both. */
void trim_earlier(struct profile *profile, const struct profile *earlier);

/* Books as unsampled what the profile's cpu_ns has beyond its samples. */
void trim_to_kernel_count(struct profile *profile);

/* The sum of a column; 0 if there is none. */
uint64_t column_sum(const struct profile *profile, const char *name);
