#include "record/wall/join.h"

#include "base/memory.h"
#include "record/wall/sightings.h"

#include <string.h>

enum {
    NEAR_NS = 50000000,
    /* Less may come from a process that was ending, whose files pass to root. */
    NOTABLE_REFUSAL_NS = 50000000,
    NOTABLE_INTERVAL_NS = 100000000,
};

static uint32_t *merge_stacks(const struct census *census, const uint32_t *sampled_stacks,
                              struct stacks *stacks)
{
    uint32_t *indexes = xcalloc(census->tree.nodes.count, sizeof *indexes);
    for (size_t i = 1; i < census->tree.nodes.count; i++) {
        struct profile_stack node = census->tree.nodes.items[i];
        uint32_t sampled = node.location & ~CENSUS_SAMPLED;
        if (node.location & CENSUS_SAMPLED)
            indexes[i] = sampled_stacks ? sampled_stacks[sampled] : sampled;
        else
            indexes[i] = stacks_node(stacks, indexes[node.parent], node.location);
    }
    return indexes;
}

/* The entry as a row of its own. */
static struct profile_process describe(const struct census *census,
                                       const struct census_entry *entry,
                                       const struct profile *profile)
{
    uint64_t end_ns = entry->running ? profile->duration_ns : entry->end_ns - census->start_ns;
    uint64_t start_ns = entry->start_ns - census->start_ns;
    return (struct profile_process){
        .pid = entry->pid,
        .count = entry->count,
        .start_ns = start_ns < end_ns ? start_ns : end_ns,
        .end_ns = end_ns,
        .ending = entry->running ? PROFILE_ENDING_RUNNING : entry->ending,
    };
}

static uint64_t distance_to(const struct profile_process *process, uint64_t time_ns)
{
    if (time_ns < process->start_ns)
        return process->start_ns - time_ns;
    return time_ns > process->end_ns ? time_ns - process->end_ns : 0;
}

/* In order of merit. The kernel keeps 15 characters of a name, and a program may change them.
 * A namesake serves for a fork whose exec was missed, and for the first member of a group. */
enum match { MATCH_NONE, MATCH_NAMESAKE, MATCH_GROUP, MATCH_TIME, MATCH_NAME };

static uint32_t find_row(const struct profile *profile, size_t rows,
                         const struct census_entry *entry, uint64_t middle_ns, enum match *best)
{
    uint32_t found = PROFILE_NONE;
    uint64_t nearest = UINT64_MAX;
    for (uint32_t i = 0; i < rows; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        bool is_same = process->pid == entry->pid && process->count == 1 && entry->count == 1;
        bool has_name =
            strncmp(profile_text(profile, process->name), entry->name, sizeof entry->name - 1) == 0;
        uint64_t distance = distance_to(process, middle_ns);
        enum match match = MATCH_NONE;
        if (has_name)
            match = process->count > 1 ? MATCH_GROUP : MATCH_NAMESAKE;
        if (is_same && (has_name || distance < NEAR_NS))
            match = has_name ? MATCH_NAME : MATCH_TIME;
        if (match > *best || (match == *best && match != MATCH_NONE && distance < nearest)) {
            *best = match;
            found = i;
            nearest = distance;
        }
    }
    return found;
}

static uint32_t place_entry(const struct census *census, const struct census_entry *entry,
                            uint32_t parent, size_t reported, struct profile *profile)
{
    struct profile_process own = describe(census, entry, profile);
    enum match match = MATCH_NONE;
    uint32_t row = find_row(profile, reported, entry, (own.start_ns + own.end_ns) / 2, &match);
    /* A fork that only calls exec is still its parent's program. */
    bool is_parents = entry->ending == PROFILE_ENDING_EXEC
                          ? match != MATCH_NAME
                          : parent < reported && match <= MATCH_NAMESAKE;
    if (entry->is_forked && is_parents && parent != PROFILE_NONE)
        return parent;
    if (row != PROFILE_NONE)
        return row;
    own.parent = parent;
    own.name = string_table_add(&profile->strings, entry->name);
    own.command = *entry->command ? string_table_add(&profile->strings, entry->command) : own.name;
    return (uint32_t)VEC_PUSH(profile->processes, own);
}

static void warn(const struct census *census, struct profile *profile)
{
    if (census->lacks_times || census->lacks_children)
        profile_warn_of_gaps(profile, GAP_WALL,
                             "Wall time leaves out %s: this kernel has no /proc/PID/task/TID/%s.",
                             census->lacks_times ? "all waiting" : "the waiting of child processes",
                             census->lacks_times ? "schedstat" : "children");
    const struct census_entry *refused = NULL;
    bool has_others = false;
    VEC_EACH (entry, census->entries) {
        if (entry->refused_ns < NOTABLE_REFUSAL_NS)
            continue;
        has_others |= refused && strcmp(refused->name, entry->name) != 0;
        refused = refused ? refused : entry;
    }
    if (refused)
        profile_warn(
            profile,
            "Blocked threads of %s%s have no stacks, and their wall time is " PROFILE_BLOCKED
            ": the kernel refused to show them. Record as root, or check "
            "kernel.yama.ptrace_scope and the seccomp policy, and that the program is "
            "neither set-user-ID nor undumpable.",
            refused->name, has_others ? " and other programs" : "");
    if (census->stalled_ns)
        profile_warn(profile,
                     "The recorder was stopped for about %.0f s. Wall time in that stretch is "
                     "guessed from where threads were before and after it.",
                     (double)census->stalled_ns / 1e9);
    if (census->rounds && census->delayed_ns / census->rounds > NOTABLE_INTERVAL_NS)
        profile_warn(
            profile,
            "To keep the cost down with so many busy threads, each was looked at only every "
            "%.1f s. Short waits are estimated from few looks.",
            (double)profile->duration_ns / (double)census->rounds / 1e9);
}

struct census_join census_join_begin(const struct census *census, const uint32_t *sampled_stacks,
                                     struct ledger *ledger, struct profile *profile,
                                     part_list *parts)
{
    if (census)
        warn(census, profile);
    if (!census || !census->entries.count)
        return (struct census_join){.command_process = PROFILE_NONE};
    size_t count = census->entries.count, reported = profile->processes.count;
    struct census_join join = {census, merge_stacks(census, sampled_stacks, &ledger->stacks),
                               stacks_labelled(&ledger->stacks, 0, LABEL_RUNNING),
                               (uint32_t **)xcalloc(count, sizeof *join.threads), PROFILE_NONE};
    uint32_t *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        const struct census_entry *entry = &census->entries.items[i];
        uint32_t parent = entry->parent == PROFILE_NONE ? PROFILE_NONE : rows[entry->parent];
        rows[i] = place_entry(census, entry, parent, reported, profile);
        join.threads[i] = xcalloc(entry->tracks.count, sizeof *join.threads[i]);
        VEC_PUSH(*parts, (struct part){entry->image ? &entry->image->tally : &entry->tally, rows[i],
                                       join.stacks, .threads = join.threads[i]});
        if (entry->pid == (uint32_t)census->first_pid && !entry->is_group)
            join.command_process = rows[i];
    }
    free(rows);
    return join;
}

void census_join_end(struct census_join *join, struct profile *profile)
{
    if (!join->census)
        return;
    track_list tracks = {0};
    for (size_t i = 0; i < join->census->entries.count; i++) {
        const struct census_entry *entry = &join->census->entries.items[i];
        for (size_t thread = 0; thread < entry->tracks.count; thread++)
            VEC_PUSH(tracks,
                     (struct placed_track){&entry->tracks.items[thread], join->threads[i][thread]});
        free(join->threads[i]);
    }
    sightings_add(&tracks, join->stacks, join->running_stack, profile);
    VEC_FREE(tracks);
    free((void *)join->threads);
    free(join->stacks);
}
