#include "record/cpu/tracker.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "record/tally/tally.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    MAX_SAMPLE_PERIODS = 8,
    DEBT_RATIO = 16,
    /* The most that one sample in the agent takes off the total. In a short run a sample may stand
     * for nearly all faults, although few were the agent's. */
    MAX_AGENT_FAULTS = 32,
    NOTABLE_LATE_SAMPLES = 3, /* in a brief run, fewer are a large share by chance */
};

static bool is_wanted(const struct cpu_tracker *tracker, uint32_t pid)
{
    return tracker->inputs.settings.follows_children || pid == tracker->inputs.first_pid;
}

/* `entry` has its pid and how it began. */
static struct cpu_process *add_process(struct cpu_tracker *tracker, struct process_entry entry,
                                       const char *name, uint64_t time_ns)
{
    struct cpu_process *process = xmalloc(sizeof *process);
    *process =
        (struct cpu_process){.space = {.stacks = tracker->inputs.stacks, .pid = (pid_t)entry.pid}};
    entry.source = SOURCE_PERF;
    entry.start_ns = since_start(&tracker->inputs, time_ns);
    entry.name = xstrdup(name);
    entry.tally = &process->tally;
    process->entry = process_table_begin(tracker->inputs.processes, entry);
    map_put(&tracker->processes, entry.pid, (uintptr_t)process);
    return process;
}

static struct cpu_thread *add_thread(struct cpu_process *process, uint32_t tid, const char *name)
{
    struct cpu_thread *thread = xcalloc(1, sizeof *thread);
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->tally = tally_begin_thread(&process->tally, tid, thread->name);
    free(map_get_pointer(&process->threads, tid)); /* if the record of its end was lost */
    map_put(&process->threads, tid, (uintptr_t)thread);
    return thread;
}

/* Reads from /proc a process that is older than the recording. NULL if it is not wanted. */
static struct cpu_process *find_process(struct cpu_tracker *tracker, uint32_t pid, uint64_t time_ns)
{
    struct cpu_process *process = map_get_pointer(&tracker->processes, pid);
    if (process || !pid || pid > INT32_MAX || !is_wanted(tracker, pid))
        return process;
    char name[16] = "[ended]";
    procfs_thread_name((pid_t)pid, (pid_t)pid, name);
    process = add_process(tracker, (struct process_entry){.pid = pid}, name, time_ns);
    address_space_read(&process->space, &tracker->files, (pid_t)pid);
    return process;
}

static struct cpu_thread *find_thread(struct cpu_process *process, struct perf_task task)
{
    struct cpu_thread *thread = map_get_pointer(&process->threads, task.tid);
    if (thread)
        return thread;
    char name[16] = "";
    procfs_thread_name((pid_t)task.pid, (pid_t)task.tid, name);
    return add_thread(process, task.tid, name);
}

static uint64_t take(uint64_t *available, uint64_t wanted)
{
    uint64_t taken = MIN(wanted, *available);
    *available -= taken;
    return taken;
}

static void book_labelled(struct cpu_tracker *tracker, struct cpu_process *process,
                          const struct cpu_thread *thread, enum code_label label, uint64_t ns)
{
    if (ns)
        tally_time_costs(&process->tally, thread->tally, stack_tree_label(&tracker->tree, 0, label),
                         tracker->now_ns)[COST_CPU_NS] += ns;
}

static void settle_thread(struct cpu_tracker *tracker, struct cpu_process *process,
                          struct cpu_thread *thread)
{
    uint64_t unsampled =
        take(&thread->unspent_ns,
             tracker->events->sees_kernel ? UINT64_MAX : tracker->events->period_ns);
    unsampled += take(&thread->unspent_ns, take(&tracker->lost_ns, thread->unspent_ns));
    book_labelled(tracker, process, thread, LABEL_UNSAMPLED, unsampled);
    book_labelled(tracker, process, thread, LABEL_KERNEL, take(&thread->unspent_ns, UINT64_MAX));
}

/* So that the timeline has it near when it was spent. Late samples may still need the rest. */
static void book_kernel_time(struct cpu_tracker *tracker, struct cpu_process *process,
                             struct cpu_thread *thread)
{
    uint64_t period = tracker->events->period_ns,
             reserve = MAX_SAMPLE_PERIODS * period + thread->spent_ns / DEBT_RATIO;
    if (thread->unspent_ns > reserve + period && !tracker->lost_ns)
        book_labelled(tracker, process, thread, LABEL_KERNEL,
                      take(&thread->unspent_ns, thread->unspent_ns - reserve));
}

void cpu_tracker_settle(struct cpu_tracker *tracker)
{
    MAP_EACH (entry, tracker->processes) {
        struct cpu_process *process = (struct cpu_process *)(uintptr_t)entry->value;
        MAP_EACH (thread, process->threads)
            settle_thread(tracker, process, (struct cpu_thread *)(uintptr_t)thread->value);
    }
}

static void free_process(struct cpu_process *process)
{
    MAP_EACH (thread, process->threads)
        free((void *)(uintptr_t)thread->value);
    map_free(&process->threads);
    address_space_free(&process->space);
    tally_free(&process->tally);
    free(process);
}

static void end_process(struct cpu_tracker *tracker, struct cpu_process *process, uint64_t time_ns,
                        enum profile_ending ending)
{
    MAP_EACH (thread, process->threads)
        settle_thread(tracker, process, (struct cpu_thread *)(uintptr_t)thread->value);
    process_table_end(tracker->inputs.processes, process->entry,
                      since_start(&tracker->inputs, time_ns), ending);
    map_remove(&tracker->processes, (uint64_t)process->space.pid);
    free_process(process);
}

static void apply_exec(struct cpu_tracker *tracker, const struct perf_record *record)
{
    uint32_t pid = record->subject.pid;
    if (!is_wanted(tracker, pid))
        return;
    struct process_entry entry = {.pid = pid};
    struct cpu_process *old = map_get_pointer(&tracker->processes, pid);
    uint64_t unspent_ns = 0;
    if (old) {
        /* A fork that only calls exec needs no row for the moment in between. */
        struct cpu_thread *thread = map_get_pointer(&old->threads, pid);
        if (thread && !old->tally.time_sites.count)
            unspent_ns = take(&thread->unspent_ns, tracker->events->period_ns);
        entry.parent = process_table_hold(tracker->inputs.processes, old->entry);
        end_process(tracker, old, record->time_ns, PROFILE_ENDING_EXEC);
    }
    add_thread(add_process(tracker, entry, record->name, record->time_ns), record->subject.tid,
               record->name)
        ->unspent_ns = unspent_ns;
    process_table_release(tracker->inputs.processes, entry.parent);
}

static void apply_fork(struct cpu_tracker *tracker, struct cpu_process *parent,
                       const struct cpu_thread *forker, const struct perf_record *record)
{
    struct cpu_process *child = parent;
    if (record->subject.pid != record->running.pid) {
        if (!tracker->inputs.settings.follows_children)
            return;
        if ((child = map_get_pointer(&tracker->processes, record->subject.pid)) == parent)
            return;
        if (child) /* an earlier process of that number, whose end was lost */
            end_process(tracker, child, record->time_ns, PROFILE_ENDING_UNKNOWN);
        struct process_entry entry = {
            .pid = record->subject.pid, .is_forked = true, .parent = parent->entry};
        child = add_process(tracker, entry, parent->entry->name, record->time_ns);
        address_space_inherit(&child->space, &parent->space);
    }
    add_thread(child, record->subject.tid, forker->name);
}

static void apply_exit(struct cpu_tracker *tracker, struct cpu_process *process,
                       const struct perf_record *record)
{
    struct cpu_thread *thread =
        (struct cpu_thread *)(uintptr_t)map_remove(&process->threads, record->subject.tid);
    if (!thread)
        return;
    settle_thread(tracker, process, thread);
    tally_end_thread(&process->tally, record->subject.tid, thread->name);
    tally_bound_threads(&process->tally);
    free(thread);
    /* A process that was running already may have threads that have not been heard of. */
    bool knows_all_threads = tracker->events->scope == PERF_SCOPE_CHILD || process->entry->parent;
    if (!process->threads.count &&
        (knows_all_threads || record->subject.tid == record->subject.pid))
        end_process(tracker, process, record->time_ns, PROFILE_ENDING_UNKNOWN);
}

static uint32_t name_kernel_frames(struct cpu_tracker *tracker, uint32_t node,
                                   const uint64_t *frames, size_t depth)
{
    uint32_t module = stacks_module(tracker->inputs.stacks, KERNEL_MODULE, "", 0, 0);
    for (size_t i = depth; i--;)
        node =
            stack_tree_node(&tracker->tree, node,
                            stacks_location(tracker->inputs.stacks, module, frames[i] - (i > 0)));
    return node;
}

static uint32_t add_kernel_frames(struct cpu_tracker *tracker, uint32_t node,
                                  const struct perf_sample *sample)
{
    struct stack_tree *tree = &tracker->tree;
    if (!sample->kernel_depth)
        return stack_tree_label(tree, node, LABEL_KERNEL);
    uint64_t number = tracker->kernel_samples++;
    if (number < FEW_KERNEL_SAMPLES) {
        struct early_kernel_sample *early = &tracker->early_samples[number];
        for (size_t i = 0; i < sample->kernel_depth; i++)
            VEC_PUSH(early->frames, sample->kernel_frames[i]);
        uint32_t shared = stack_tree_label(tree, node, LABEL_KERNEL);
        return early->node = (uint32_t)VEC_PUSH(tree->nodes, tree->nodes.items[shared]);
    }
    for (size_t i = 0; number == FEW_KERNEL_SAMPLES && i < FEW_KERNEL_SAMPLES; i++) {
        struct early_kernel_sample *early = &tracker->early_samples[i];
        early->named = name_kernel_frames(tracker, tree->nodes.items[early->node].parent,
                                          early->frames.items, early->frames.count);
    }
    return name_kernel_frames(tracker, node, sample->kernel_frames, sample->kernel_depth);
}

uint32_t *cpu_tracker_merge_stacks(const struct cpu_tracker *tracker)
{
    uint32_t *stacks = stack_tree_merge(&tracker->inputs.stacks->tree, &tracker->tree);
    for (size_t i = 0; i < FEW_KERNEL_SAMPLES && tracker->early_samples[i].named; i++)
        stacks[tracker->early_samples[i].node] = stacks[tracker->early_samples[i].named];
    return stacks;
}

/* The time that a sample stands for. Samples come a period apart only on average, since the kernel
 * passes a timer on between related threads. */
static uint64_t spend(struct cpu_tracker *tracker, struct cpu_process *process,
                      struct cpu_thread *thread)
{
    uint64_t period = tracker->events->period_ns;
    if (tracker->events->scope == PERF_SCOPE_SYSTEM)
        return period;
    if (tracker->events->sees_kernel && thread->unspent_ns <= MAX_SAMPLE_PERIODS * period)
        return take(&thread->unspent_ns, UINT64_MAX);

    uint64_t weight = take(&thread->unspent_ns, period);
    if (tracker->events->sees_kernel) {
        settle_thread(tracker, process, thread); /* samples were lost or throttled */
    } else if (thread->debt_ns + period - weight <= thread->spent_ns / DEBT_RATIO) {
        /* Unspent time would count as the kernel's, so an early sample borrows from a late one. */
        thread->debt_ns += period - weight;
        weight = period;
    }
    thread->spent_ns += weight;
    return weight;
}

static void apply_sample(struct cpu_tracker *tracker, struct cpu_process *process,
                         struct cpu_thread *thread, const struct perf_record *record)
{
    const struct perf_sample *sample = &record->sample;
    if (pauses_cover(tracker->inputs.pauses, record->running.pid, record->time_ns)) {
        tracker->paused_faults += sample->faults;
        tracker->paused_ns += sample->faults ? 0 : take(&thread->unspent_ns, UINT64_MAX);
        return;
    }
    if (!process->entry->command)
        process->entry->command = procfs_command(process->space.pid);

    struct placed_stack walked = sample_walk(tracker, &process->space, record);
    bool is_overhead = walked.is_in_agent;
    uint32_t node = walked.node;
    if (sample->is_in_kernel && (!node || (!sample->faults && !is_overhead)))
        node = add_kernel_frames(tracker, node, sample);
    if (sample->faults) {
        /* An inherited event fires at its first fault, but with its parent's period. */
        uint64_t ring = (uint64_t)1 << record->ring % 64,
                 faults = thread->faulted_rings & ring ? sample->faults : 1;
        thread->faulted_rings |= ring;
        if (is_overhead)
            tracker->agent_faults += MIN(faults, MAX_AGENT_FAULTS);
        else
            tally_time_costs(&process->tally, thread->tally, node, tracker->now_ns)[COST_FAULTS] +=
                faults;
        return;
    }
    uint64_t weight = spend(tracker, process, thread);
    uint64_t *values = tally_time_costs(&process->tally, thread->tally, node, tracker->now_ns);
    values[is_overhead ? COST_OVERHEAD_NS : COST_CPU_NS] += weight;
    values[COST_SAMPLES] += !is_overhead;
    if (walked.node)
        latest_samples_put(tracker->inputs.stacks->latest_samples, record->running.pid,
                           record->running.tid, walked.node);
    tracker->samples++;
}

/* Every record shows who is on its CPU, so a lost switch costs only the time up to the next. */
static void count_running_time(struct cpu_tracker *tracker, struct cpu_thread *thread,
                               const struct perf_record *record)
{
    struct running_task *running = &tracker->running[record->ring];
    if (thread && running->tid == record->running.tid && record->kind != PERF_KIND_SWITCH_IN &&
        record->time_ns > running->since_ns && tracker->events->scope != PERF_SCOPE_SYSTEM) {
        uint64_t elapsed = record->time_ns - running->since_ns;
        thread->unspent_ns += elapsed - take(&thread->debt_ns, elapsed);
    }
    bool leaves = record->kind == PERF_KIND_SWITCH_OUT || record->kind == PERF_KIND_EXIT;
    *running = (struct running_task){leaves ? 0 : record->running.tid, record->time_ns};
}

/* A thread that is dying may close a pipe, and be preempted by whoever waited for that. So only
 * waking up and running its own code show that its process still counts. */
static void note_life(struct cpu_tracker *tracker, struct cpu_thread *thread,
                      const struct perf_record *record)
{
    uint32_t pid = record->running.pid;
    if (record->kind == PERF_KIND_SWITCH_OUT)
        thread->is_preempted = record->is_preempted;
    else if (record->kind == PERF_KIND_SWITCH_IN
                 ? !thread->is_preempted
                 : record->kind == PERF_KIND_SAMPLE && !record->sample.is_in_kernel)
        tracker->life_signs[pid % LIFE_SIGN_SLOTS] = (struct life_sign){pid, record->time_ns};
}

void cpu_tracker_apply(void *context, struct perf_record *record)
{
    struct cpu_tracker *tracker = context;
    tracker->now_ns = MAX(tracker->now_ns, since_start(&tracker->inputs, record->time_ns));
    if (record->kind == PERF_KIND_LOSS) {
        tracker->lost_records += record->lost;
        tracker->lost_ns += record->lost * tracker->events->period_ns;
    }
    if (record->kind == PERF_KIND_LOSS || record->kind == PERF_KIND_OTHER)
        return;

    /* An exec or an exit is no reason to read an unknown process from /proc. */
    bool may_add = record->kind != PERF_KIND_EXEC && record->kind != PERF_KIND_EXIT;
    struct cpu_process *process = may_add
                                      ? find_process(tracker, record->running.pid, record->time_ns)
                                      : map_get_pointer(&tracker->processes, record->running.pid);
    struct cpu_thread *thread = process ? find_thread(process, record->running) : NULL;
    count_running_time(tracker, thread, record);
    if (thread)
        note_life(tracker, thread, record);
    if (thread && !tracker->events->sees_kernel)
        book_kernel_time(tracker, process, thread);
    if (record->kind == PERF_KIND_EXEC)
        apply_exec(tracker, record);
    else if (!process)
        return;
    else if (record->kind == PERF_KIND_SAMPLE)
        apply_sample(tracker, process, thread, record);
    else if (record->kind == PERF_KIND_MAPPING)
        address_space_map(&process->space, &tracker->files, &record->mapping);
    else if (record->kind == PERF_KIND_FORK)
        apply_fork(tracker, process, thread, record);
    else if (record->kind == PERF_KIND_EXIT)
        apply_exit(tracker, process, record);
    else if (record->kind == PERF_KIND_RENAME && record->subject.pid == record->running.pid) {
        thread = find_thread(process, record->subject);
        snprintf(thread->name, sizeof thread->name, "%s", record->name);
        tally_name_thread(&process->tally, record->subject.tid, thread->name);
    }
}

void cpu_tracker_describe(const struct cpu_tracker *tracker, struct profile *profile)
{
    profile->lost_samples =
        perf_events_count_lost(tracker->events, tracker->samples, tracker->lost_records);
    if (tracker->has_missed_a_cpu)
        notes_add(&profile->notes, NOTE_CPU_MISSING,
                  "A CPU came online after the recording began. CPU time and page faults on it "
                  "are missing, and so may be the names of code that was loaded there. A new "
                  "recording will include it.")
            ->gaps |= GAP_CPU_STACKS | GAP_FAULTS;
    if (tracker->late_samples >= NOTABLE_LATE_SAMPLES &&
        tracker->late_samples * 100 > tracker->samples)
        notes_add(&profile->notes, NOTE_LATE_STACKS,
                  "%.1f%% of CPU stacks were deeper than the kernel copies. Their outer frames "
                  "were read a moment later, and may be those of a neighbouring call.",
                  100.0 * (double)tracker->late_samples / (double)tracker->samples);
}

void cpu_tracker_free(struct cpu_tracker *tracker)
{
    MAP_EACH (entry, tracker->processes)
        free_process((struct cpu_process *)(uintptr_t)entry->value);
    map_free(&tracker->processes);
    stack_tree_free(&tracker->tree);
    code_files_free(&tracker->files);
    for (size_t i = 0; i < FEW_KERNEL_SAMPLES; i++)
        VEC_FREE(tracker->early_samples[i].frames);
    free(tracker->running);
    free(tracker->frames);
    free(tracker);
}
