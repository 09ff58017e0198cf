#include "record/perf/join.h"

#include "base/memory.h"

struct joiner {
    const struct ledger *ledger;
    struct profile *profile;
    size_t reported; /* how many of its processes are the agents' */
};

static uint64_t since_start(const struct joiner *joiner, uint64_t ns)
{
    return ns > joiner->ledger->clock.start_ns ? ns - joiner->ledger->clock.start_ns : 0;
}

/* The kernel keeps 15 characters of a name. */
static bool has_name(const struct joiner *joiner, const struct profile_process *process,
                     const struct task_entry *entry)
{
    return strncmp(profile_text(joiner->profile, process->name), entry->name,
                   sizeof entry->name - 1) == 0;
}

/* A program that is started by a descriptor, or through the loader, has another name for the
 * kernel. */
static bool may_be_same(const struct joiner *joiner, const struct profile_process *process,
                        const struct task_entry *entry)
{
    return process->pid == entry->pid &&
           (has_name(joiner, process, entry) ||
            (!entry->is_forked && process->start_ns >= since_start(joiner, entry->start_ns) &&
             process->allocator &&
             (!entry->count || process->start_ns <= since_start(joiner, entry->end_ns))));
}

/* An agent reports once its program is loaded, which can take longer than the image before lasted.
 * So any start within the image is nearer than one outside it. */
static uint64_t distance_to(const struct joiner *joiner, const struct profile_process *process,
                            const struct task_entry *entry)
{
    const uint64_t outside = (uint64_t)1 << 62;
    uint64_t start = since_start(joiner, entry->start_ns);
    if (process->start_ns < start)
        return outside + start - process->start_ns;
    bool is_after = entry->count && process->start_ns > since_start(joiner, entry->end_ns);
    return (is_after ? outside : 0) + process->start_ns - start;
}

/* The row of that process which started nearest in time, or else one for several of the name. */
static uint32_t find_reported(const struct joiner *joiner, const struct task_entry *entry)
{
    uint32_t found = PROFILE_NONE, group = PROFILE_NONE;
    uint64_t nearest = UINT64_MAX;
    for (uint32_t i = 0; i < joiner->reported; i++) {
        const struct profile_process *process = &joiner->profile->processes.items[i];
        if (process->count == 1 ? !may_be_same(joiner, process, entry)
                                : !has_name(joiner, process, entry))
            continue;
        uint64_t distance = distance_to(joiner, process, entry);
        if (process->count > 1) {
            group = i;
        } else if (distance < nearest) {
            found = i;
            nearest = distance;
        }
    }
    return found != PROFILE_NONE ? found : group;
}

static uint32_t add_row(const struct joiner *joiner, const struct task_entry *entry,
                        uint32_t parent, uint64_t running)
{
    struct profile *profile = joiner->profile;
    bool has_command = entry->command && *entry->command;
    return (uint32_t)VEC_PUSH(
        profile->processes,
        (struct profile_process){
            .pid = entry->pid,
            .parent = parent,
            .count = entry->count + running,
            .name = string_table_add(&profile->strings, entry->name),
            .command =
                string_table_add(&profile->strings, has_command ? entry->command : entry->name),
            .start_ns = since_start(joiner, entry->start_ns),
            .end_ns = running ? profile->duration_ns : since_start(joiner, entry->end_ns),
            .ending = running ? PROFILE_ENDING_RUNNING : entry->ending,
        });
}

struct joined {
    uint64_t running; /* images */
    bool has_costs;
    uint32_t row; /* or, if it has none, that of its nearest ancestor */
};

uint32_t join_tasks(const struct tasks *tasks, const uint32_t *stacks, const struct ledger *ledger,
                    struct profile *profile, part_list *parts)
{
    struct joiner joiner = {ledger, profile, profile->processes.count};
    struct joined *joined = xcalloc(tasks->entries.count, sizeof *joined);
    MAP_EACH (item, tasks->processes) {
        const struct task_process *process = (const struct task_process *)(uintptr_t)item->value;
        joined[process->entry].running++;
        joined[process->entry].has_costs |= process->image->tally.sampled.count > 0;
    }

    uint32_t first = PROFILE_NONE;
    for (size_t i = 0; i < tasks->entries.count; i++) {
        const struct task_entry *entry = &tasks->entries.items[i];
        uint32_t parent = entry->parent == PROFILE_NONE ? PROFILE_NONE : joined[entry->parent].row;
        uint32_t row = find_reported(&joiner, entry);
        /* The agent leaves out a fork that only calls exec, which is still its parent's program. */
        bool is_parents =
            entry->is_forked && entry->ending == PROFILE_ENDING_EXEC && parent != PROFILE_NONE;
        if (row == PROFILE_NONE && !is_parents &&
            (joined[i].has_costs || entry->tally.sampled.count))
            row = add_row(&joiner, entry, parent, joined[i].running);
        joined[i].row = row == PROFILE_NONE ? parent : row;
        if (entry->tally.sampled.count)
            VEC_PUSH(*parts, (struct part){&entry->tally, joined[i].row, .stacks = stacks});
        if (entry->pid == tasks->first_pid && !entry->is_group)
            first = row;
    }
    MAP_EACH (item, tasks->processes) {
        const struct task_process *process = (const struct task_process *)(uintptr_t)item->value;
        if (process->image->tally.sampled.count)
            VEC_PUSH(*parts, (struct part){&process->image->tally, joined[process->entry].row,
                                           .stacks = stacks});
    }
    free(joined);
    profile->lost_samples = tasks->lost;
    if (tasks->late_samples * 100 > tasks->samples)
        profile_warn(profile,
                     "%.1f%% of CPU stacks were deeper than the kernel copies. Their outer frames "
                     "were read a "
                     "moment later, and may be those of a neighbouring call.",
                     100.0 * (double)tasks->late_samples / (double)tasks->samples);
    return first;
}
