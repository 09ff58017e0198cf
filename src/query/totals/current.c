#include "query/totals/current.h"

#include <sys/param.h>

#define RECENT_NS 1000000000u

struct current_figures current_figures_of(const struct profile *profile)
{
    struct current_figures current = {0};
    struct profile_point last = {0}, earlier = {0};
    VEC_EACH (point, profile->points) {
        last = *point;
        current.peak_bytes = MAX(current.peak_bytes, point->heap_bytes);
        current.rss_bytes = point->rss_bytes ? point->rss_bytes : current.rss_bytes;
        if (point->time_ns + RECENT_NS <= profile->duration_ns)
            earlier = *point;
    }
    current.live_bytes = last.live_bytes;
    double ns = (double)MAX(last.time_ns - earlier.time_ns, 1);
    current.allocs_per_second = 1e9 * (double)(last.allocs - earlier.allocs) / ns;
    current.busy_cpus = (double)(last.cpu_ns - earlier.cpu_ns) / ns;
    return current;
}
