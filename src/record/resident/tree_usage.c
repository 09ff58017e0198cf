#include "record/resident/tree_usage.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/time.h"

bool process_usage_read(pid_t pid, struct process_usage *usage)
{
    clockid_t clock;
    usage->cpu_ns = clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
    return procfs_rss(pid, &usage->rss, &usage->max_rss);
}

void tree_usage_update(struct tree_usage *tree, pid_t pid, struct process_usage usage)
{
    struct process_usage *last = map_get_pointer(&tree->processes, (uint64_t)pid);
    if (!last)
        map_put(&tree->processes, (uint64_t)pid, (uintptr_t)(last = xcalloc(1, sizeof *last)));
    if (usage.cpu_ns < last->cpu_ns)
        usage.cpu_ns = last->cpu_ns;
    /* The kernel's own record tells of a new height between two readings. */
    if (usage.max_rss > last->max_rss && usage.max_rss > usage.rss + tree->spikes)
        tree->spikes = usage.max_rss - usage.rss;
    tree->rss += usage.rss - last->rss;
    tree->cpu_ns += usage.cpu_ns - last->cpu_ns;
    *last = usage;
}

void tree_usage_end(struct tree_usage *tree, pid_t pid, bool by_exec)
{
    struct process_usage *last = map_get_pointer(&tree->processes, (uint64_t)pid);
    if (!last)
        return;
    tree->rss -= last->rss;
    last->rss = last->max_rss = 0;
    if (!by_exec)
        free((void *)(uintptr_t)map_remove(&tree->processes, (uint64_t)pid));
}

void tree_usage_add_reading(struct tree_usage *tree)
{
    usage_add(&tree->series, (struct usage_reading){monotonic_ns() - tree->start_ns, tree->rss,
                                                    tree->rss + tree->spikes, tree->cpu_ns});
    tree->spikes = 0;
}

void tree_usage_free(struct tree_usage *tree)
{
    MAP_EACH (entry, tree->processes)
        free((void *)(uintptr_t)entry->value);
    map_free(&tree->processes);
    VEC_FREE(tree->series);
}
