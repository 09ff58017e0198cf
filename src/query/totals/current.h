/* How a whole recording stands at the end of its profile, and how fast it moves there. */
#pragma once

#include "profile/profile.h"

/* All 0 without a timeline. */
struct current_figures {
    uint64_t live_bytes, peak_bytes, rss_bytes;
    double allocs_per_second, busy_cpus; /* over the last second, or the last two points */
};

struct current_figures current_figures_of(const struct profile *profile);
