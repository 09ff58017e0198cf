#include "record/resident/attached.h"

#include "base/memory.h"

#include <sys/param.h>

enum { MOST_LATER_PROCESSES = 4096 };

struct attached_process {
    struct process_usage first; /* zeroed for one that started during the recording */
    uint64_t anonymous_bytes;   /* at that reading */
    uint64_t last_rss, highest_rss;
    bool is_gone;
};

static void add(struct attached_processes *all, pid_t pid, struct attached_process process)
{
    pthread_mutex_lock(&all->lock);
    if (!map_get(&all->by_pid, (uint64_t)pid) &&
        (process.first.rss || all->by_pid.count < MOST_LATER_PROCESSES))
        map_put(&all->by_pid, (uint64_t)pid,
                (uintptr_t)memcpy(xmalloc(sizeof process), &process, sizeof process));
    pthread_mutex_unlock(&all->lock);
}

void attached_add_earlier(struct attached_processes *all, pid_t pid)
{
    struct process_usage first;
    uint64_t anonymous_kib = 0;
    pid_t tid = procfs_living_thread(pid);
    procfs_status_number(tid, "RssAnon", 10, &anonymous_kib);
    if (process_usage_read(pid, &first))
        add(all, pid,
            (struct attached_process){first, anonymous_kib * 1024, first.rss,
                                      .highest_rss = first.rss});
}

void attached_add_later(struct attached_processes *all, pid_t pid)
{
    add(all, pid, (struct attached_process){0});
}

void attached_forget_later(struct attached_processes *all, pid_t pid)
{
    pthread_mutex_lock(&all->lock);
    const struct attached_process *process = map_get_pointer(&all->by_pid, (uint64_t)pid);
    if (process && !process->first.rss)
        free((void *)(uintptr_t)map_remove(&all->by_pid, (uint64_t)pid));
    pthread_mutex_unlock(&all->lock);
}

number_list attached_list(struct attached_processes *all)
{
    number_list pids = {0};
    pthread_mutex_lock(&all->lock);
    MAP_EACH (entry, all->by_pid)
        if (!((struct attached_process *)(uintptr_t)entry->value)->is_gone)
            VEC_PUSH(pids, (int)entry->key);
    pthread_mutex_unlock(&all->lock);
    return pids;
}

bool attached_read_usage(struct attached_processes *all, pid_t pid, struct process_usage *usage)
{
    bool is_read = process_usage_read(pid, usage);
    pthread_mutex_lock(&all->lock);
    struct attached_process *process = map_get_pointer(&all->by_pid, (uint64_t)pid);
    if (process && !is_read) {
        process->is_gone = true;
    } else if (process && !process->is_gone) {
        if (usage->max_rss <= process->first.max_rss)
            usage->max_rss = usage->rss;
        usage->max_rss = process->highest_rss = MAX(process->highest_rss, usage->max_rss);
        usage->cpu_ns -= MIN(usage->cpu_ns, process->first.cpu_ns);
        process->last_rss = usage->rss;
    }
    pthread_mutex_unlock(&all->lock);
    return is_read;
}

uint64_t attached_earlier_bytes(struct attached_processes *all, pid_t pid)
{
    pthread_mutex_lock(&all->lock);
    const struct attached_process *process = map_get_pointer(&all->by_pid, (uint64_t)pid);
    uint64_t bytes = process ? process->anonymous_bytes : 0;
    pthread_mutex_unlock(&all->lock);
    return bytes;
}

void attached_describe(struct attached_processes *all, struct profile *profile)
{
    struct map seen = {0};
    pthread_mutex_lock(&all->lock);
    VEC_EACH (row, profile->processes) {
        const struct attached_process *process = map_get_pointer(&all->by_pid, row->pid);
        if (!process || row->count > 1)
            continue;
        if (row->ending != PROFILE_ENDING_EXEC || (row->max_rss_bytes && process->first.rss))
            row->max_rss_bytes = MAX(row->max_rss_bytes, process->highest_rss);
        /* After an exec, the process's first image stands for it. */
        if (process->first.rss && !map_get(&seen, row->pid)) {
            map_put(&seen, row->pid, true);
            row->attachment.first_rss_bytes = process->first.rss;
            row->attachment.last_rss_bytes = process->last_rss;
            row->attachment.earlier_bytes = process->anonymous_bytes;
        }
    }
    pthread_mutex_unlock(&all->lock);
    map_free(&seen);
}

void attached_free(struct attached_processes *all)
{
    MAP_EACH (entry, all->by_pid)
        free((void *)(uintptr_t)entry->value);
    map_free(&all->by_pid);
}
