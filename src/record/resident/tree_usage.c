#include "record/resident/tree_usage.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/time.h"

#include <sys/param.h>

enum { PSS_REST_FACTOR = 100, LEAST_PSS_REST_NS = 50000000, NOTABLE_BYTES = 8 << 20 };

struct tree_member {
    struct process_usage last;
    bool may_share_heap;
    struct rss_parts pss;    /* as last read */
    uint64_t anonymous_then; /* its anonymous RSS at that time */
};

#define EACH_MEMBER(member, tree)                                                        \
    MAP_EACH (entry, (tree)->processes)                                                  \
        for (struct tree_member *member = (struct tree_member *)(uintptr_t)entry->value; \
             member && member->last.rss; member = NULL)

bool process_usage_read(pid_t pid, struct process_usage *usage)
{
    clockid_t clock;
    struct memory_status status = {0};
    uint64_t cpu_ns = clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
    bool is_read = procfs_memory(pid, &status);
    *usage = (struct process_usage){status.rss, status.max_rss, cpu_ns, status.parts};
    return is_read;
}

void tree_usage_update(struct tree_usage *tree, pid_t pid, struct process_usage usage,
                       bool may_share_heap)
{
    struct tree_member *member = map_get_pointer(&tree->processes, (uint64_t)pid);
    if (!member)
        map_put(&tree->processes, (uint64_t)pid, (uintptr_t)(member = xcalloc(1, sizeof *member)));
    struct process_usage *last = &member->last;
    if (!last->rss) {
        member->may_share_heap = may_share_heap;
        member->anonymous_then = may_share_heap ? usage.parts.anonymous : 0;
    }
    usage.cpu_ns = MAX(usage.cpu_ns, last->cpu_ns);
    /* The kernel's own record tells of a new height between two readings. A fork that has dropped
     * pages before its first reading may have had them from its parent. */
    if (usage.max_rss > last->max_rss && usage.max_rss > usage.rss + tree->spike.bytes &&
        (last->rss || !may_share_heap))
        tree->spike = (struct rss_share){pid, usage.max_rss - usage.rss};
    tree->cpu_ns += usage.cpu_ns - last->cpu_ns;
    *last = usage;
}

void tree_usage_end(struct tree_usage *tree, pid_t pid, bool by_exec)
{
    struct tree_member *member = map_get_pointer(&tree->processes, (uint64_t)pid);
    if (member && by_exec)
        *member = (struct tree_member){.last.cpu_ns = member->last.cpu_ns};
    else if (member)
        free((void *)(uintptr_t)map_remove(&tree->processes, (uint64_t)pid));
}

static size_t count_members(const struct tree_usage *tree)
{
    size_t count = 0;
    EACH_MEMBER (member, tree)
        count++;
    return count;
}

/* Readings at every eighth of growth together cost a few times the last, however soon they come. */
struct pss_round pss_round_plan(struct tree_usage *tree, bool is_last_chance)
{
    struct pss_round round = {0};
    uint64_t shareable = 0, most = tree->most_shareable;
    EACH_MEMBER (member, tree)
        shareable += member->last.rss - (member->may_share_heap ? 0 : member->last.parts.anonymous);
    bool has_grown = shareable > most + MAX(most / (is_last_chance ? 32 : 8), NOTABLE_BYTES);
    if (count_members(tree) < 2 ||
        (!has_grown && (is_last_chance || monotonic_ns() < tree->next_pss_ns)))
        return round;
    tree->most_shareable = MAX(most, shareable);
    EACH_MEMBER (member, tree)
        VEC_PUSH(round.readings, (struct pss_reading){.pid = (pid_t)entry->key});
    return round;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* A page counts twice if one process is read before another comes to share it, or after another
 * has let it go. */
void pss_round_read(struct pss_round *round)
{
    uint64_t start_ns = thread_cpu_ns(), total = 0, change = 0;
    struct memory_status status;
    VEC_EACH (reading, round->readings)
        if (procfs_memory(reading->pid, &status))
            reading->rss = status.parts;
    VEC_EACH (reading, round->readings) {
        reading->is_read = procfs_pss(reading->pid, &reading->pss);
        total += rss_total(reading->pss);
    }
    VEC_EACH (reading, round->readings) {
        struct rss_parts before = reading->rss;
        struct rss_parts after =
            procfs_memory(reading->pid, &status) ? status.parts : (struct rss_parts){0};
        change += distance(before.files + before.shared, after.files + after.shared) +
                  (rss_total(after) ? 0 : before.anonymous);
        reading->rss.anonymous = MAX(before.anonymous, after.anonymous);
    }
    round->is_steady = change <= MAX(total / 32, NOTABLE_BYTES / 4);
    round->cost_ns = thread_cpu_ns() - start_ns;
}

void pss_round_apply(struct pss_round *round, struct tree_usage *tree)
{
    VEC_EACH (reading, round->readings) {
        struct tree_member *member = map_get_pointer(&tree->processes, (uint64_t)reading->pid);
        if (!member || !member->last.rss || !round->is_steady)
            continue;
        /* One that may not be inspected counts in full. */
        member->pss = reading->is_read ? reading->pss : reading->rss;
        member->anonymous_then = reading->rss.anonymous;
    }
    uint64_t rest_ns = round->cost_ns * PSS_REST_FACTOR;
    tree->next_pss_ns =
        monotonic_ns() + (round->is_steady ? MAX(rest_ns, LEAST_PSS_REST_NS) : rest_ns / 8);
    VEC_FREE(round->readings);
}

static struct rss_parts share_of_member(const struct tree_member *member)
{
    struct rss_parts now = member->last.parts, pss = member->pss;
    uint64_t anonymous = pss.anonymous + now.anonymous;
    anonymous -= MIN(anonymous, member->anonymous_then);
    return (struct rss_parts){MIN(anonymous, now.anonymous), MIN(pss.files, now.files),
                              MIN(pss.shared, now.shared)};
}

void tree_usage_add_reading(struct tree_usage *tree)
{
    struct usage_reading reading = {monotonic_ns() - tree->start_ns, .cpu_ns = tree->cpu_ns};
    bool is_alone = count_members(tree) == 1;
    EACH_MEMBER (member, tree) {
        if (is_alone) {
            member->pss = member->last.parts;
            member->anonymous_then = member->pss.anonymous;
        }
        struct rss_parts share = share_of_member(member);
        reading.rss.anonymous += share.anonymous;
        reading.rss.files += share.files;
        reading.rss.shared += share.shared;
    }
    reading.highest_rss = reading.rss;
    reading.highest_rss.anonymous += tree->spike.bytes;
    usage_add(&tree->series, reading);
    if (rss_total(reading.highest_rss) > tree->highest) {
        tree->highest = rss_total(reading.highest_rss);
        tree->highest_ns = reading.time_ns;
        tree->highest_shares.count = 0;
        EACH_MEMBER (member, tree)
            VEC_PUSH(tree->highest_shares,
                     (struct rss_share){(pid_t)entry->key, rss_total(share_of_member(member))});
        if (tree->spike.bytes)
            VEC_PUSH(tree->highest_shares, tree->spike);
    }
    tree->spike.bytes = 0;
}

/* The image of a pid that ran at a time, or else one that stands for several. Their times are those
 * of events, and readings come a little later. */
static struct profile_process *find_row(struct profile *profile, struct rss_share share,
                                        uint64_t time_ns)
{
    struct profile_process *best = NULL, *group = NULL;
    VEC_EACH (row, profile->processes) {
        if (row->pid == (uint32_t)share.pid &&
            (!best || (row->start_ns <= time_ns && row->max_rss_bytes >= share.bytes)))
            best = row;
        if (row->count > 1 && (!group || row->max_rss_bytes > group->max_rss_bytes))
            group = row;
    }
    return best ? best : group ? group : profile->processes.items;
}

void tree_usage_describe(const struct tree_usage *tree, struct profile *profile)
{
    VEC_EACH (share, tree->highest_shares)
        if (profile->processes.count)
            find_row(profile, *share, tree->highest_ns)->rss_share_bytes += share->bytes;
}

void tree_usage_free(struct tree_usage *tree)
{
    MAP_EACH (entry, tree->processes)
        free((void *)(uintptr_t)entry->value);
    map_free(&tree->processes);
    VEC_FREE(tree->series);
    VEC_FREE(tree->highest_shares);
}
