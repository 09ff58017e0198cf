#include "record/cpu/online.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_CPUS = 8192 }; /* the kernel's limit */

struct cpu_mask {
    cpu_set_t parts[MOST_CPUS / CPU_SETSIZE];
};

static void add_range(struct cpu_mask *mask, unsigned long first, unsigned long last)
{
    for (unsigned long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
        CPU_SET_S(cpu, sizeof *mask, mask->parts);
}

/* The text is like "0-3,8,10-11". */
static void add_listed(struct cpu_mask *mask, char *text)
{
    do {
        unsigned long first = strtoul(text, &text, 10);
        add_range(mask, first, *text == '-' ? strtoul(text + 1, &text, 10) : first);
    } while (*text++ == ',');
}

/* The kernel leaves offline CPUs out of this. */
static void add_affinity(struct cpu_mask *mask, pid_t pid)
{
    struct cpu_mask allowed;
    if (sched_getaffinity(pid, sizeof allowed, allowed.parts) == 0)
        CPU_OR_S(sizeof *mask, mask->parts, mask->parts, allowed.parts);
}

number_list online_cpus_list(pid_t pid)
{
    struct cpu_mask mask = {0};
    char text[4096];
    if (read_short_file("/sys/devices/system/cpu/online", text, sizeof text))
        add_listed(&mask, text);
    else
        add_range(&mask, 0, (unsigned long)sysconf(_SC_NPROCESSORS_CONF) - 1);
    /* In a container, LXCFS makes that file list as many as the quota is worth, from 0 up. */
    add_affinity(&mask, 0);
    if (pid)
        add_affinity(&mask, pid);

    number_list cpus = {0};
    for (size_t cpu = 0, count = (size_t)CPU_COUNT_S(sizeof mask, mask.parts); cpus.count < count;
         cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.parts))
            VEC_PUSH(cpus, (int)cpu);
    return cpus;
}
