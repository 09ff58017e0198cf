#include "record/snapshot/snapshot.h"

#include "base/invariant.h"
#include "base/memory.h"
#include "record/counts/call_counts.h"
#include "record/snapshot/parts.h"
#include "record/tally/earlier_peaks.h"
#include "record/timeline/timeline.h"
#include "record/wall/tracker.h"

#include <math.h>
#include <sys/param.h>

/* However images were folded, their sites add up to the tree's peak. */
static bool peak_adds_up(const struct level *heap, const part_list *parts)
{
    uint64_t bytes = 0;
    VEC_EACH (part, *parts)
        VEC_EACH (site, part->tally->sites)
            if (site->space == SPACE_HEAP)
                bytes += peak_share_bytes(site->tree_share, site->live, heap);
    return bytes == heap->peak;
}

/* Brings the table of processes up to date, and returns the notes so far. */
static struct pending_notes update_processes(const struct snapshot_sources *sources)
{
    struct ledger *ledger = sources->ledger;
    struct pending_notes notes = {0};
    pending_notes_copy(&notes, &ledger->notes);
    plan_server_add_notes(&ledger->plan_server, &ledger->settings.named, &notes);
    VEC_EACH (image, ledger->lineage.running) {
        call_counts_read(ledger->calls, *image);
        ledger_check(ledger, *image);
        image_update_entry(*image, monitor_read(sources->monitor, *image));
        image_add_notes(*image, &notes);
    }
    process_table_settle(&ledger->processes, sources->is_final);
    return notes;
}

/* All that have memory. Only the draining thread changes these. */
static tally_list list_tallies(struct ledger *ledger)
{
    tally_list tallies = {0};
    entry_list entries = process_table_list(&ledger->processes, ledger_now_ns(ledger));
    VEC_EACH (entry, entries) {
        if ((*entry)->source == SOURCE_AGENT && (*entry)->tally)
            VEC_PUSH(tallies, (*entry)->tally);
        if ((*entry)->folded[SOURCE_AGENT])
            VEC_PUSH(tallies, (*entry)->folded[SOURCE_AGENT]);
    }
    VEC_FREE(entries);
    VEC_EACH (image, ledger->lineage.running)
        if (!(*image)->entry)
            VEC_PUSH(tallies, &(*image)->tally);
    return tallies;
}

/* Frees the notes. */
static void add_processes(struct snapshot *snapshot, const struct snapshot_sources *sources,
                          part_list *parts, struct pending_notes notes)
{
    struct ledger *ledger = sources->ledger;
    snapshot->command_process = process_rows_add(sources, &snapshot->profile, parts, &notes);
    INVARIANT(ledger->lineage.nameless_count || peak_adds_up(&ledger->tree[SPACE_HEAP], parts));
    monitor_describe_processes(sources->monitor, &snapshot->profile);
    if (ledger->settings.attached_pid && ledger->settings.heap)
        notes_add(
            &snapshot->profile.notes, NOTE_ATTACHED,
            "Cairn joined a running process, so the heap's figures and stacks cover only what "
            "was allocated since.");
    pending_notes_word(&notes, &ledger->settings, &snapshot->profile);
    pending_notes_free(&notes);
    call_counts_add_notes(ledger->calls, &snapshot->profile.notes);
}

/* Frees the parts' lists of threads. */
static void add_sightings(struct ledger *ledger, const part_list *parts, const uint32_t *stacks,
                          struct profile *profile)
{
    track_list tracks = {0};
    VEC_EACH (part, *parts) {
        for (size_t i = 0; part->threads && i < part->tally->threads.count; i++)
            VEC_PUSH(tracks,
                     (struct placed_track){&part->tally->threads.items[i].track, part->threads[i]});
        free(part->threads);
    }
    sightings_add(&tracks, stacks, stack_tree_label(&ledger->stacks.tree, 0, LABEL_RUNNING),
                  profile);
    VEC_FREE(tracks);
}

static void add_stacks(struct snapshot *snapshot, struct ledger *ledger, bool is_final)
{
    struct profile *profile = &snapshot->profile;
    pthread_mutex_lock(&ledger->stacks.lock);
    snapshot->location_count = ledger->stacks.locations.count;
    pthread_mutex_unlock(&ledger->stacks.lock);
    VEC_FREE(profile->stacks);
    struct stack_tree *tree = &ledger->stacks.tree;
    size_t size = tree->nodes.count * sizeof *tree->nodes.items;
    profile->stacks.count = profile->stacks.capacity = tree->nodes.count;
    /* The last snapshot takes the nodes, which spares it the copy. */
    profile->stacks.items =
        is_final ? tree->nodes.items : memcpy(xmalloc(size), tree->nodes.items, size);
    if (is_final)
        tree->nodes.items = NULL;
}

/* Where what was booked comes to more than the kernel counted. */
struct surplus {
    double fault_factor; /* that brings the faults down to its count */
    uint64_t cpu_ns;
};

/* Adds what the kernel counted and no thread was charged with, so that the totals agree. */
static struct surplus add_remainder(const struct snapshot_sources *sources,
                                    const struct profile *profile, part_list *parts,
                                    struct tally *remainder)
{
    const struct cpu_tracker *cpu = sources->cpu;
    uint64_t cpu_ns = cpu ? cpu->paused_ns : sources->ledger->paused_cpu_ns;
    uint64_t faults = 0;
    VEC_EACH (part, *parts) {
        VEC_EACH (site, part->tally->time_sites) {
            cpu_ns += site->values[COST_CPU_NS] + site->values[COST_OVERHEAD_NS];
            faults += site->values[COST_FAULTS];
        }
    }
    uint64_t all_faults = cpu ? perf_events_count_faults(cpu->events) : 0;
    uint64_t others =
        cpu ? MAX(cpu->agent_faults, sources->ledger->agent_faults) + cpu->paused_faults : 0;
    all_faults -= MIN(others, all_faults);
    struct surplus surplus = {faults > all_faults ? (double)all_faults / (double)faults : 1, 0};
    const struct record_settings *settings = &sources->ledger->settings;
    if (settings->cpu == PROFILE_CPU_OFF || !settings->follows_children || !sources->command_pid ||
        !profile->processes.count)
        return surplus;
    VEC_PUSH(remainder->threads,
             (struct thread_tally){.tid = profile->processes.items[0].pid, .count = 1});
    uint64_t *values = tally_time_costs(
        remainder, 0, stack_tree_label(&sources->ledger->stacks.tree, 0, LABEL_UNSAMPLED),
        TALLY_UNTIMED);
    values[COST_CPU_NS] = sources->kernel_cpu_ns > cpu_ns ? sources->kernel_cpu_ns - cpu_ns : 0;
    values[COST_FAULTS] = all_faults > faults ? all_faults - faults : 0;
    VEC_PUSH(*parts, (struct part){remainder, 0, .stacks = NULL});
    if (cpu && sources->kernel_cpu_ns && cpu_ns > sources->kernel_cpu_ns)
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

static void copy_totals(struct snapshot *snapshot, const struct snapshot_sources *sources,
                        struct pending_notes notes)
{
    struct ledger *ledger = sources->ledger;
    struct profile *profile = &snapshot->profile;
    profile_init(profile);
    profile->start_unix_ns = ledger->clock.start_unix_ns;
    points_add(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now, profile);
    monitor_add_usage(sources->monitor, profile);
    profile->peak_ns = clock_to_ns(&ledger->clock, ledger->tree[SPACE_HEAP].peak_time);
    profile->sample_bytes = ledger->settings.sample_bytes;
    profile->heap_samples = ledger->heap_samples;
    profile->race_margin_bytes = ledger->race_margin_bytes;
    profile->spacetime_margin =
        (uint64_t)fmin(ceil(ledger->spacetime_margin * ledger->clock.ns_per_tick / 1e6), 0x1p62);
    profile->lost_events = ledger->lost_events;
    profile->cpu_source = ledger->settings.cpu;
    profile->cpu_hz = ledger->settings.cpu == PROFILE_CPU_OFF ? 0 : ledger->settings.hz;

    uint32_t *perf_stacks = sources->cpu ? cpu_tracker_merge_stacks(sources->cpu) : NULL;
    uint32_t *wall_stacks =
        sources->wall ? wall_tracker_merge_stacks(sources->wall, perf_stacks) : NULL;
    uint32_t *waits = sources->wall ? waits_add(sources->wall, wall_stacks, profile) : NULL;
    part_list parts = {0};
    add_processes(snapshot, sources, &parts, notes);
    if (sources->cpu)
        cpu_tracker_describe(sources->cpu, profile);
    if (ledger->settings.has_shunned_timers)
        notes_add(&profile->notes, NOTE_NO_TIMER,
                  "CPU time was not sampled: " TIMERS_DISTURB_GVISOR ".");
    if (sources->wall)
        wall_tracker_describe(sources->wall, profile);
    const uint32_t *stacks[PROCESS_SOURCES] = {
        [SOURCE_PERF] = perf_stacks, [SOURCE_WALL] = wall_stacks};
    VEC_EACH (part, parts) {
        part->stacks = stacks[part->source];
        part->waits = part->source == SOURCE_WALL ? waits : NULL;
        if (part->source == SOURCE_WALL && !sources->ends_interval)
            part->threads = xcalloc(part->tally->threads.count, sizeof *part->threads);
    }
    struct tally remainder = {0};
    struct surplus surplus = add_remainder(sources, profile, &parts, &remainder);
    struct costs *costs = costs_begin(ledger, &parts, surplus.fault_factor, profile);
    if (!sources->ends_interval)
        changes_add(ledger, &parts, surplus.fault_factor, sources->is_final, profile);
    costs_end(costs);
    if (!sources->ends_interval)
        page_columns_add(&parts, profile);
    points_complete(profile);
    if (surplus.cpu_ns)
        stolen_time_remove(profile, surplus.cpu_ns,
                           (uint32_t[]){stack_tree_label(&ledger->stacks.tree, 0, LABEL_UNSAMPLED),
                                        stack_tree_label(&ledger->stacks.tree, 0, LABEL_KERNEL)});
    add_peak_stack(ledger, &parts, profile);
    if (sources->wall && !sources->ends_interval)
        add_sightings(ledger, &parts, wall_stacks, profile);
    tally_free(&remainder);
    free(waits);
    free(wall_stacks);
    free(perf_stacks);
    add_stacks(snapshot, ledger, sources->is_final);
    VEC_FREE(parts);
}

void snapshot_take(struct snapshot *snapshot, const struct snapshot_sources *sources)
{
    struct ledger *ledger = sources->ledger;
    struct pending_notes notes = update_processes(sources);
    snapshot->stays_packed = false;
    ledger->has_intervals |= sources->ends_interval;
    if (!ledger->has_intervals) {
        copy_totals(snapshot, sources, notes);
        return;
    }
    tally_list tallies = list_tallies(ledger);
    if (sources->ends_interval) {
        copy_totals(snapshot, sources, notes);
        timeline_keep_highs(&ledger->timeline, ledger->tree);
        earlier_peaks_restart(tallies, ledger->tree, ledger->earlier_tree, ledger->now);
    } else {
        uint32_t shown = earlier_peaks_show(tallies, ledger->tree, ledger->earlier_tree);
        copy_totals(snapshot, sources, notes);
        earlier_peaks_hide(tallies, ledger->tree, ledger->earlier_tree, shown);
    }
    VEC_FREE(tallies);
}
