#include "record/snapshot.h"

#include "base/memory.h"
#include "record/changes.h"
#include "record/perf/join.h"
#include "record/stolen_time.h"
#include "record/timeline/points.h"
#include "record/wall/join.h"

#include <string.h>

static struct profile_process describe_entry(const struct ledger *ledger,
                                             const struct roster_entry *entry,
                                             struct profile *profile)
{
    const struct string_table *strings = &ledger->roster.strings;
    return (struct profile_process){
        .pid = entry->outer_pid ? entry->outer_pid : entry->pid,
        .parent = entry->parent,
        .count = entry->count,
        .name = string_table_add(&profile->strings, string_table_get(strings, entry->name)),
        .command = string_table_add(&profile->strings, string_table_get(strings, entry->command)),
        .allocator =
            string_table_add(&profile->strings, string_table_get(strings, entry->allocator)),
        .start_ns = clock_to_ns(&ledger->clock, entry->start_time),
        .end_ns = clock_to_ns(&ledger->clock, entry->end_time),
        .peak_ns = clock_to_ns(&ledger->clock, entry->tally.levels[SPACE_HEAP].peak_time),
        .max_rss_bytes = entry->residency.max_rss_bytes,
        /* An exit's status goes to the process's parent. */
        .ending =
            entry->ending == PROFILE_ENDING_EXEC ? PROFILE_ENDING_EXEC : PROFILE_ENDING_UNKNOWN,
        .account = entry->residency.account,
        .cross_check = entry->residency.cross_check,
        .peak_stack = entry->tally.levels[SPACE_HEAP].peak_stack,
    };
}

/* A running member of a group gets a row of its own, since its peak is not settled. */
static void add_running(const struct ledger *ledger, struct image *image, struct monitor *monitor,
                        struct profile *profile, part_list *parts)
{
    const struct roster_entry *entry = &ledger->roster.entries.items[image->entry];
    struct roster_entry running = *entry;
    running.pid = image->identity.pid;
    running.outer_pid = image->identity.outer_pid;
    running.count = 1;
    running.start_time = image->start_time;
    running.end_time = ledger->now;
    running.residency = monitor_read(monitor, image);
    running.tally = image->tally;
    if (image->has_own_malloc && !image->tally.levels[SPACE_HEAP].peak)
        running.allocator = 0;

    uint32_t index = image->entry;
    struct profile_process process = describe_entry(ledger, &running, profile);
    process.ending = PROFILE_ENDING_RUNNING;
    if (profile->processes.items[index].count)
        index = (uint32_t)VEC_PUSH(profile->processes, process);
    else
        profile->processes.items[index] = process;
    VEC_PUSH(*parts, (struct part){&image->tally, index, .stacks = NULL});
}

/* Programs that never reported get a row for each name, with no allocator. */
static void add_unseen(const struct ledger *ledger, struct snapshot *snapshot, uint32_t command_pid,
                       bool is_final, struct concerns *concerns)
{
    struct profile *profile = &snapshot->profile;
    struct map rows = {0};
    VEC_EACH (program, ledger->roster.expected) {
        if (!is_final && program->verdict <= EXEC_MISSING)
            continue;
        const char *path = string_table_get(&ledger->roster.strings, program->path);
        concerns_add(concerns, CONCERN_NOT_FOLLOWED + program->verdict, basename(path), 1);
        string_id name = string_table_add(&profile->strings, basename(path));
        uint64_t number = map_get(&rows, name), time = clock_to_ns(&ledger->clock, program->time);
        if (!number) {
            number = 1 + VEC_PUSH(profile->processes,
                                  (struct profile_process){
                                      .pid = program->pid,
                                      .parent = program->parent,
                                      .name = name,
                                      .command = string_table_add(&profile->strings, path),
                                      .start_ns = time,
                                      .end_ns = time});
            map_put(&rows, name, number);
        }
        profile->processes.items[number - 1].count++;
        if (program->pid == command_pid && !program->was_replaced)
            snapshot->command_process = (uint32_t)number - 1;
    }
    map_free(&rows);
}

static void add_stacks(struct snapshot *snapshot, struct ledger *ledger, bool is_final)
{
    struct profile *profile = &snapshot->profile;
    pthread_mutex_lock(&ledger->stacks.lock);
    snapshot->location_count = ledger->stacks.locations.count;
    pthread_mutex_unlock(&ledger->stacks.lock);
    VEC_FREE(profile->stacks);
    profile->stacks.count = profile->stacks.capacity = ledger->stacks.tree.nodes.count;
    profile->stacks.items =
        (is_final ? stack_tree_take_nodes : stack_tree_copy_nodes)(&ledger->stacks.tree);
}

/* Where what was booked comes to more than the kernel counted. */
struct surplus {
    double fault_factor; /* that brings the faults down to its count */
    uint64_t cpu_ns;
};

/* Adds what the kernel counted and no thread was charged with, so that totals match the kernel's.
 */
static struct surplus add_remainder(const struct snapshot_sources *sources,
                                    const struct profile *profile, part_list *parts,
                                    struct tally *remainder)
{
    const struct tasks *tasks = sources->tasks;
    uint64_t cpu_ns = tasks ? tasks->paused_ns : sources->ledger->paused_cpu_ns;
    uint64_t faults = tasks ? tasks->agent_faults + tasks->paused_faults : 0;
    VEC_EACH (part, *parts) {
        VEC_EACH (site, part->tally->sampled) {
            cpu_ns += site->values[SAMPLED_CPU_NS] + site->values[SAMPLED_OVERHEAD_NS];
            faults += site->values[SAMPLED_FAULTS];
        }
    }
    uint64_t all_faults = tasks ? perf_events_count_faults(tasks->events) : 0;
    struct surplus surplus = {faults > all_faults ? (double)all_faults / (double)faults : 1, 0};
    const struct record_settings *settings = &sources->ledger->settings;
    if (settings->cpu == PROFILE_CPU_OFF || !settings->follows_children || !sources->command_pid ||
        !profile->processes.count)
        return surplus;
    VEC_PUSH(remainder->threads,
             (struct thread_tally){.tid = profile->processes.items[0].pid, .count = 1});
    uint64_t *values = tally_sampled(
        remainder, 0, stacks_labelled(&sources->ledger->stacks, 0, LABEL_UNSAMPLED), TALLY_UNTIMED);
    values[SAMPLED_CPU_NS] = sources->kernel_cpu_ns > cpu_ns ? sources->kernel_cpu_ns - cpu_ns : 0;
    values[SAMPLED_FAULTS] = all_faults > faults ? all_faults - faults : 0;
    VEC_PUSH(*parts, (struct part){remainder, 0, .stacks = NULL});
    if (tasks && sources->kernel_cpu_ns && cpu_ns > sources->kernel_cpu_ns)
        surplus.cpu_ns = cpu_ns - sources->kernel_cpu_ns;
    return surplus;
}

static void add_peak_stack(const struct ledger *ledger, const part_list *parts,
                           struct profile *profile)
{
    const struct level *heap = &ledger->tree[SPACE_HEAP];
    VEC_EACH (part, *parts) {
        if (heap->peak && part->tally->number == heap->peak_tally) {
            profile->peak_stack = heap->peak_stack;
            profile->peak_process = part->process;
        }
    }
}

void snapshot_take(struct snapshot *snapshot, const struct snapshot_sources *sources)
{
    struct ledger *ledger = sources->ledger;
    uint32_t command_pid = sources->command_pid;
    struct profile *profile = &snapshot->profile;
    profile_init(profile);
    snapshot->command_process = PROFILE_NONE;
    profile->start_unix_ns = ledger->clock.start_unix_ns;
    points_add(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now, profile);
    monitor_add_usage(sources->monitor, profile);
    profile->peak_ns = clock_to_ns(&ledger->clock, ledger->tree[SPACE_HEAP].peak_time);
    profile->sample_bytes = ledger->settings.sample_bytes;
    profile->heap_samples = ledger->heap_samples;
    profile->lost_events = ledger->lost_events;
    profile->cpu_source = ledger->settings.cpu;
    profile->cpu_hz = ledger->settings.cpu == PROFILE_CPU_OFF ? 0 : ledger->settings.hz;

    struct roster *roster = &ledger->roster;
    struct concerns concerns = {0};
    concerns_copy(&concerns, &ledger->concerns);
    part_list parts = {0};
    VEC_EACH (image, roster->running)
        if (roster_is_worth_a_row(*image))
            roster_entry_of(roster, *image);
    VEC_EACH (entry, roster->entries) {
        uint32_t index =
            (uint32_t)VEC_PUSH(profile->processes, describe_entry(ledger, entry, profile));
        VEC_PUSH(parts, (struct part){&entry->tally, index, .stacks = NULL});
        if (entry->outer_pid == command_pid && !entry->is_group &&
            entry->ending != PROFILE_ENDING_EXEC)
            snapshot->command_process = index;
    }
    VEC_EACH (image, roster->running) {
        if ((*image)->entry != PROFILE_NONE)
            add_running(ledger, *image, sources->monitor, profile, &parts);
        ledger_note_concerns(*image, &concerns);
    }
    add_unseen(ledger, snapshot, command_pid, sources->is_final, &concerns);
    concerns_word(&concerns, &ledger->settings, profile);
    uint32_t *sampled_stacks =
        sources->tasks ? stack_tree_merge(&ledger->stacks.tree, &sources->tasks->tree) : NULL;
    uint32_t sampled_command =
        sources->tasks ? join_tasks(sources->tasks, sampled_stacks, ledger, profile, &parts)
                       : PROFILE_NONE;
    struct census_join census =
        census_join_begin(sources->census, sampled_stacks, ledger, profile, &parts);
    if (snapshot->command_process == PROFILE_NONE)
        snapshot->command_process =
            sampled_command != PROFILE_NONE ? sampled_command : census.command_process;
    struct tally remainder = {0};
    struct surplus surplus = add_remainder(sources, profile, &parts, &remainder);
    struct costs *costs = costs_begin(ledger, &parts, surplus.fault_factor, profile);
    changes_add(ledger, &parts, surplus.fault_factor, profile);
    costs_end(costs);
    points_complete(profile);
    if (surplus.cpu_ns)
        stolen_time_remove(profile, surplus.cpu_ns,
                           (uint32_t[]){stacks_labelled(&ledger->stacks, 0, LABEL_UNSAMPLED),
                                        stacks_labelled(&ledger->stacks, 0, LABEL_KERNEL)});
    add_peak_stack(ledger, &parts, profile);
    census_join_end(&census, profile);
    tally_free(&remainder);
    free(sampled_stacks);
    add_stacks(snapshot, ledger, sources->is_final);
    concerns_free(&concerns);
    VEC_FREE(parts);
}
