#include "os/limits.h"

#include "base/memory.h"
#include "os/procfs.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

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

static bool is_overcommit_strict(void)
{
    char mode[8];
    return read_short_file("/proc/sys/vm/overcommit_memory", mode, sizeof mode) && *mode == '2';
}

uint64_t limits_memory(void)
{
    uint64_t space = limit_of(RLIMIT_AS).rlim_cur, data = limit_of(RLIMIT_DATA).rlim_cur;
    return MIN(MIN(space, data), is_overcommit_strict() ? INT64_MAX : UINT64_MAX);
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit - MIN(used, limit);
}

/* The kernel keeps some back for root, and 1/32 of a process's size for its user. */
static uint64_t commitment_left(uint64_t own_size)
{
    enum { ADMIN_RESERVE = 8 << 20, MOST_USER_RESERVE = 128 << 20 };
    char text[4096];
    if (!is_overcommit_strict() || !read_short_file("/proc/meminfo", text, sizeof text))
        return UINT64_MAX;
    uint64_t reserve = ADMIN_RESERVE + MIN(own_size / 32, MOST_USER_RESERVE);
    uint64_t limit, committed;
    procfs_find_kib(text, "CommitLimit:", &limit);
    procfs_find_kib(text, "Committed_AS:", &committed);
    return left_of(limit, committed + reserve);
}

uint64_t limits_memory_left(void)
{
    enum { SIZE, DATA = 5, FIELDS };
    char text[256] = "", *next = text;
    uint64_t used[FIELDS];
    read_short_file("/proc/self/statm", text, sizeof text);
    for (size_t i = 0; i < FIELDS; i++)
        used[i] = strtoull(next, &next, 10) * (uint64_t)getpagesize();
    uint64_t space = left_of(limit_of(RLIMIT_AS).rlim_cur, used[SIZE]),
             data = left_of(limit_of(RLIMIT_DATA).rlim_cur, used[DATA]),
             commitment = commitment_left(used[SIZE]);
    return MIN(MIN(space, data), commitment);
}

uint64_t limits_descriptors(void)
{
    return limit_of(RLIMIT_NOFILE).rlim_cur;
}
