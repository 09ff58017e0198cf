#include "os/limits.h"

#include "base/memory.h"
#include "os/procfs.h"

#include <sys/param.h>
#include <sys/resource.h>

static const int resources[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_NPROC,
                                RLIMIT_MEMLOCK};
static struct rlimit inherited[COUNT_OF(resources)];

static struct rlimit limit_of(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit;
}

/* Returns the limit as it was. */
static struct rlimit raise_limit(int resource)
{
    struct rlimit limit = limit_of(resource);
    if (limit.rlim_cur != limit.rlim_max)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit;
}

void limits_raise(void)
{
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        inherited[i] = raise_limit(resources[i]);
}

void limits_restore(void)
{
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (inherited[i].rlim_cur != inherited[i].rlim_max)
            setrlimit(resources[i], &inherited[i]);
}

void limits_raise_file_size(void)
{
    raise_limit(RLIMIT_FSIZE);
}

uint64_t limits_memory(void)
{
    char mode[8];
    bool is_strict =
        read_short_file("/proc/sys/vm/overcommit_memory", mode, sizeof mode) && *mode == '2';
    uint64_t space = limit_of(RLIMIT_AS).rlim_cur, data = limit_of(RLIMIT_DATA).rlim_cur;
    return MIN(MIN(space, data), is_strict ? INT64_MAX : UINT64_MAX);
}

uint64_t limits_descriptors(void)
{
    return limit_of(RLIMIT_NOFILE).rlim_cur;
}
