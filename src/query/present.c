#include "query/present.h"

#include <sys/param.h>

#define RECENT_NS 1000000000u

struct present present_of(const struct profile *profile)
{
    struct present present = {0};
    struct profile_point last = {0}, earlier = {0};
    VEC_EACH (point, profile->points) {
        last = *point;
        present.peak_bytes = MAX(present.peak_bytes, point->heap_bytes);
        present.rss_bytes = point->rss_bytes ? point->rss_bytes : present.rss_bytes;
        if (point->time_ns + RECENT_NS <= profile->duration_ns)
            earlier = *point;
    }
    present.live_bytes = last.live_bytes;
    double ns = (double)MAX(last.time_ns - earlier.time_ns, 1);
    present.allocs_per_second = 1e9 * (double)(last.allocs - earlier.allocs) / ns;
    present.busy_cpus = (double)(last.cpu_ns - earlier.cpu_ns) / ns;
    return present;
}
