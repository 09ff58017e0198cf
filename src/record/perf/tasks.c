#include "record/perf/tasks.h"

#include "base/memory.h"
#include "record/system/procfs.h"
#include "unwind/kept_stack.h"

#include <stdio.h>

enum {
    MAX_SEPARATE_IMAGES = 4000,
    /* Reading the kernel's symbols takes longer than a run with only these few. */
    NAMELESS_KERNEL_SAMPLES = 16,
    MAX_SAMPLE_PERIODS = 8,
    DEBT_RATIO = 16,
    /* For one sample. In a short run one may stand for nearly all faults, of which the agent's are
     * few, and the total leaves the agent's out. */
    MAX_AGENT_FAULTS = 32,
};

void tasks_init(struct tasks *tasks, const struct perf_events *events, struct stacks *stacks,
                struct pauses *pauses, uint32_t first_pid, bool follows_children, uint64_t start_ns)
{
    *tasks = (struct tasks){events,
                            stacks,
                            pauses,
                            first_pid,
                            follows_children,
                            start_ns,
                            .running = xcalloc(events->rings.count, sizeof *tasks->running)};
    tasks->frames = xcalloc(UNWIND_MAX_DEPTH, sizeof *tasks->frames);
    stack_tree_init(&tasks->tree);
}

static uint32_t add_entry(struct tasks *tasks, struct task_entry entry)
{
    entry.is_group = tasks->entries.count >= MAX_SEPARATE_IMAGES;
    if (entry.is_group) {
        VEC_EACH (group, tasks->groups)
            if (strcmp(tasks->entries.items[*group].name, entry.name) == 0)
                return *group;
        VEC_PUSH(tasks->groups, (uint32_t)tasks->entries.count);
    }
    return (uint32_t)VEC_PUSH(tasks->entries, entry);
}

static struct task_process *add_process(struct tasks *tasks, struct task_entry entry,
                                        const char *name)
{
    snprintf(entry.name, sizeof entry.name, "%s", name);
    struct task_process *process = xmalloc(sizeof *process);
    *process =
        (struct task_process){image_create((struct wire_identity){0}), add_entry(tasks, entry),
                              .space = {.stacks = tasks->stacks, .pid = (pid_t)entry.pid}};
    map_put(&tasks->processes, entry.pid, (uintptr_t)process);
    return process;
}

static struct task_thread *add_thread(struct task_process *process, uint32_t tid, const char *name)
{
    struct wire_thread description = {.tid = tid};
    struct task_thread *thread = xcalloc(1, sizeof *thread);
    snprintf(thread->name, sizeof thread->name, "%s", name);
    memcpy(description.name, thread->name, sizeof description.name);
    thread->tally = image_begin_thread(process->image, &description);
    free(map_get_pointer(&process->threads, tid)); /* if the record of its end was lost */
    map_put(&process->threads, tid, (uintptr_t)thread);
    return thread;
}

/* Makes up for the records from before the recording began. NULL for a process that is not wanted.
 */
static struct task_process *find_process(struct tasks *tasks, uint32_t pid, uint64_t time_ns)
{
    struct task_process *process = map_get_pointer(&tasks->processes, pid);
    if (process || !pid || pid > INT32_MAX || (!tasks->follows_children && pid != tasks->first_pid))
        return process;
    char name[16] = "[ended]";
    procfs_thread_name((pid_t)pid, (pid_t)pid, name);
    process = add_process(tasks, (struct task_entry){pid, PROFILE_NONE, .start_ns = time_ns}, name);
    address_space_read(&process->space, &tasks->files, (pid_t)pid);
    return process;
}

static struct task_thread *find_thread(struct task_process *process, struct perf_task task)
{
    struct task_thread *thread = map_get_pointer(&process->threads, task.tid);
    if (thread)
        return thread;
    char name[16] = "";
    procfs_thread_name((pid_t)task.pid, (pid_t)task.tid, name);
    return add_thread(process, task.tid, name);
}

static uint64_t take(uint64_t *available, uint64_t wanted)
{
    uint64_t taken = wanted < *available ? wanted : *available;
    *available -= taken;
    return taken;
}

static uint32_t labelled(struct tasks *tasks, uint32_t parent, enum code_label label)
{
    return stack_tree_node(&tasks->tree, parent,
                           stacks_location(tasks->stacks, PROFILE_NONE, label));
}

static void book_labelled(struct tasks *tasks, struct task_process *process,
                          const struct task_thread *thread, enum code_label label, uint64_t ns)
{
    if (ns)
        tally_sampled(&process->image->tally, thread->tally, labelled(tasks, 0, label),
                      tasks->now_ns)[SAMPLED_CPU_NS] += ns;
}

static void settle_thread(struct tasks *tasks, struct task_process *process,
                          struct task_thread *thread)
{
    uint64_t unsampled = take(&thread->unspent_ns,
                              tasks->events->sees_kernel ? UINT64_MAX : tasks->events->period_ns);
    unsampled += take(&thread->unspent_ns, take(&tasks->lost_ns, thread->unspent_ns));
    book_labelled(tasks, process, thread, LABEL_UNSAMPLED, unsampled);
    book_labelled(tasks, process, thread, LABEL_KERNEL, take(&thread->unspent_ns, UINT64_MAX));
}

/* So that the timeline has it near when it was spent. Late samples may still need the rest. */
static void book_kernel_time(struct tasks *tasks, struct task_process *process,
                             struct task_thread *thread)
{
    uint64_t period = tasks->events->period_ns,
             reserve = MAX_SAMPLE_PERIODS * period + thread->spent_ns / DEBT_RATIO;
    if (thread->unspent_ns > reserve + period && !tasks->lost_ns)
        book_labelled(tasks, process, thread, LABEL_KERNEL,
                      take(&thread->unspent_ns, thread->unspent_ns - reserve));
}

void tasks_settle(struct tasks *tasks)
{
    MAP_EACH (entry, tasks->processes) {
        struct task_process *process = (struct task_process *)(uintptr_t)entry->value;
        MAP_EACH (thread, process->threads)
            settle_thread(tasks, process, (struct task_thread *)(uintptr_t)thread->value);
    }
}

static void free_process(struct task_process *process)
{
    MAP_EACH (thread, process->threads)
        free((void *)(uintptr_t)thread->value);
    map_free(&process->threads);
    address_space_free(&process->space);
    image_free(process->image);
    free(process);
}

static void end_process(struct tasks *tasks, struct task_process *process, uint64_t time_ns,
                        enum profile_ending ending)
{
    static const struct level no_levels[SPACES];
    MAP_EACH (thread, process->threads)
        settle_thread(tasks, process, (struct task_thread *)(uintptr_t)thread->value);
    struct task_entry *entry = &tasks->entries.items[process->entry];
    entry->count++;
    entry->end_ns = time_ns;
    entry->ending = ending;
    if (entry->is_group) {
        tally_fold(&entry->tally, &process->image->tally, no_levels, NULL);
    } else {
        entry->tally = process->image->tally;
        process->image->tally = (struct tally){0};
    }
    map_remove(&tasks->processes, (uint64_t)process->space.pid);
    free_process(process);
}

static void apply_exec(struct tasks *tasks, const struct perf_record *record)
{
    uint32_t pid = record->subject.pid;
    if (!tasks->follows_children && pid != tasks->first_pid)
        return;
    struct task_entry entry = {pid, PROFILE_NONE, .start_ns = record->time_ns};
    struct task_process *old = map_get_pointer(&tasks->processes, pid);
    uint64_t unspent_ns = 0;
    if (old) {
        /* A fork that only calls exec needs no row for the moment in between. */
        struct task_thread *thread = map_get_pointer(&old->threads, pid);
        if (thread && !old->image->tally.sampled.count)
            unspent_ns = take(&thread->unspent_ns, tasks->events->period_ns);
        entry.parent = old->entry;
        end_process(tasks, old, record->time_ns, PROFILE_ENDING_EXEC);
    }
    add_thread(add_process(tasks, entry, record->name), record->subject.tid, record->name)
        ->unspent_ns = unspent_ns;
}

static void apply_fork(struct tasks *tasks, struct task_process *parent,
                       const struct task_thread *forker, const struct perf_record *record)
{
    struct task_process *child = parent;
    if (record->subject.pid != record->running.pid) {
        if (!tasks->follows_children)
            return;
        if ((child = map_get_pointer(&tasks->processes, record->subject.pid)) == parent)
            return;
        if (child) /* an earlier process of that number, whose end was lost */
            end_process(tasks, child, record->time_ns, PROFILE_ENDING_UNKNOWN);
        child = add_process(tasks,
                            (struct task_entry){record->subject.pid, parent->entry,
                                                .is_forked = true, .start_ns = record->time_ns},
                            tasks->entries.items[parent->entry].name);
        address_space_inherit(&child->space, &parent->space);
    }
    add_thread(child, record->subject.tid, forker->name);
}

static void apply_exit(struct tasks *tasks, struct task_process *process,
                       const struct perf_record *record)
{
    struct task_thread *thread =
        (struct task_thread *)(uintptr_t)map_remove(&process->threads, record->subject.tid);
    if (!thread)
        return;
    struct wire_thread description = {.tid = record->subject.tid};
    memcpy(description.name, thread->name, sizeof description.name);
    settle_thread(tasks, process, thread);
    image_end_thread(process->image, &description);
    free(thread);
    /* A process that was running already may have threads that have not been heard of. */
    bool knows_all_threads = tasks->events->scope == PERF_SCOPE_CHILD ||
                             tasks->entries.items[process->entry].parent != PROFILE_NONE;
    if (!process->threads.count &&
        (knows_all_threads || record->subject.tid == record->subject.pid))
        end_process(tasks, process, record->time_ns, PROFILE_ENDING_UNKNOWN);
}

static uint32_t add_kernel_frames(struct tasks *tasks, uint32_t node,
                                  const struct perf_sample *sample)
{
    if (!sample->kernel_depth || tasks->kernel_samples++ < NAMELESS_KERNEL_SAMPLES)
        return labelled(tasks, node, LABEL_KERNEL);
    uint32_t module = stacks_module(tasks->stacks, KERNEL_MODULE, "", 0, 0);
    for (size_t i = sample->kernel_depth; i--;)
        node = stack_tree_node(
            &tasks->tree, node,
            stacks_location(tasks->stacks, module, sample->kernel_frames[i] - (i > 0)));
    return node;
}

/* The time that a sample stands for. Samples come a period apart only on average, since the kernel
 * passes a timer on between related threads. */
static uint64_t spend(struct tasks *tasks, struct task_process *process, struct task_thread *thread)
{
    uint64_t period = tasks->events->period_ns;
    if (tasks->events->scope == PERF_SCOPE_SYSTEM)
        return period;
    if (tasks->events->sees_kernel && thread->unspent_ns <= MAX_SAMPLE_PERIODS * period)
        return take(&thread->unspent_ns, UINT64_MAX);

    uint64_t weight = take(&thread->unspent_ns, period);
    if (tasks->events->sees_kernel) {
        settle_thread(tasks, process, thread); /* samples were lost or throttled */
    } else if (thread->debt_ns + period - weight <= thread->spent_ns / DEBT_RATIO) {
        /* What is left over is taken for the kernel's, so an early sample borrows from a late one.
         */
        thread->debt_ns += period - weight;
        weight = period;
    }
    thread->spent_ns += weight;
    return weight;
}

static void apply_sample(struct tasks *tasks, struct task_process *process,
                         struct task_thread *thread, const struct perf_record *record)
{
    const struct perf_sample *sample = &record->sample;
    if (pauses_cover(tasks->pauses, record->running.pid, record->time_ns)) {
        tasks->paused_faults += sample->faults;
        tasks->paused_ns += sample->faults ? 0 : take(&thread->unspent_ns, UINT64_MAX);
        return;
    }
    struct task_entry *entry = &tasks->entries.items[process->entry];
    if (!entry->command)
        entry->command = procfs_command(process->space.pid);

    struct walked walked = sample_walk(&process->space, record, &tasks->tree, tasks->frames);
    bool is_overhead = walked.is_overhead;
    uint32_t node = walked.node;
    if (sample->is_in_kernel && (!node || (!sample->faults && !is_overhead)))
        node = add_kernel_frames(tasks, node, sample);
    if (sample->faults) {
        /* An inherited event fires at its first fault, but with its parent's period. */
        uint64_t ring = (uint64_t)1 << record->ring % 64,
                 faults = thread->faulted_rings & ring ? sample->faults : 1;
        thread->faulted_rings |= ring;
        if (is_overhead)
            tasks->agent_faults += faults < MAX_AGENT_FAULTS ? faults : MAX_AGENT_FAULTS;
        else
            tally_sampled(&process->image->tally, thread->tally, node,
                          tasks->now_ns)[SAMPLED_FAULTS] += faults;
        return;
    }
    uint64_t weight = spend(tasks, process, thread);
    uint64_t *values = tally_sampled(&process->image->tally, thread->tally, node, tasks->now_ns);
    values[is_overhead ? SAMPLED_OVERHEAD_NS : SAMPLED_CPU_NS] += weight;
    values[SAMPLED_COUNT] += !is_overhead;
    if (walked.node)
        latest_samples_put(tasks->stacks->latest_samples, record->running.pid, record->running.tid,
                           walked.node);
    tasks->samples++;
    tasks->late_samples += walked.is_late;
}

/* Every record shows who is on its CPU, so a lost switch costs only the time up to the next. */
static void count_running_time(struct tasks *tasks, struct task_thread *thread,
                               const struct perf_record *record)
{
    struct running_task *running = &tasks->running[record->ring];
    if (thread && running->tid == record->running.tid && record->kind != PERF_KIND_SWITCH_IN &&
        record->time_ns > running->since_ns && tasks->events->scope != PERF_SCOPE_SYSTEM) {
        uint64_t elapsed = record->time_ns - running->since_ns;
        thread->unspent_ns += elapsed - take(&thread->debt_ns, elapsed);
    }
    bool leaves = record->kind == PERF_KIND_SWITCH_OUT || record->kind == PERF_KIND_EXIT;
    *running = (struct running_task){leaves ? 0 : record->running.tid, record->time_ns};
}

void tasks_apply(void *context, struct perf_record *record)
{
    struct tasks *tasks = context;
    if (record->time_ns > tasks->start_ns + tasks->now_ns)
        tasks->now_ns = record->time_ns - tasks->start_ns;
    if (record->kind == PERF_KIND_LOSS) {
        tasks->lost += record->lost;
        tasks->lost_ns += record->lost * tasks->events->period_ns;
    }
    if (record->kind == PERF_KIND_LOSS || record->kind == PERF_KIND_OTHER)
        return;

    /* These two say nothing worth knowing of a process that is not known. */
    bool is_enough = record->kind != PERF_KIND_EXEC && record->kind != PERF_KIND_EXIT;
    struct task_process *process = is_enough
                                       ? find_process(tasks, record->running.pid, record->time_ns)
                                       : map_get_pointer(&tasks->processes, record->running.pid);
    struct task_thread *thread = process ? find_thread(process, record->running) : NULL;
    count_running_time(tasks, thread, record);
    if (thread && !tasks->events->sees_kernel)
        book_kernel_time(tasks, process, thread);
    if (record->kind == PERF_KIND_EXEC)
        apply_exec(tasks, record);
    else if (!process)
        return;
    else if (record->kind == PERF_KIND_SAMPLE)
        apply_sample(tasks, process, thread, record);
    else if (record->kind == PERF_KIND_MAPPING)
        address_space_map(&process->space, &tasks->files, &record->mapping);
    else if (record->kind == PERF_KIND_FORK)
        apply_fork(tasks, process, thread, record);
    else if (record->kind == PERF_KIND_EXIT)
        apply_exit(tasks, process, record);
    else if (record->kind == PERF_KIND_RENAME && record->subject.pid == record->running.pid) {
        thread = find_thread(process, record->subject);
        snprintf(thread->name, sizeof thread->name, "%s", record->name);
        image_name_thread(process->image, record->subject.tid, thread->name);
    }
}

void tasks_free(struct tasks *tasks)
{
    MAP_EACH (entry, tasks->processes)
        free_process((struct task_process *)(uintptr_t)entry->value);
    VEC_EACH (entry, tasks->entries) {
        tally_free(&entry->tally);
        free(entry->command);
    }
    map_free(&tasks->processes);
    VEC_FREE(tasks->entries);
    VEC_FREE(tasks->groups);
    stack_tree_free(&tasks->tree);
    code_files_free(&tasks->files);
    free(tasks->running);
    free(tasks->frames);
}
