/* What a snapshot takes from the wall tracker, beside the table of processes. */
#include "base/memory.h"
#include "record/wall/tracker.h"

enum { NOTABLE_INTERVAL_NS = 100000000 };

uint32_t *wall_tracker_merge_stacks(const struct wall_tracker *tracker, const uint32_t *perf_stacks)
{
    uint32_t *indexes = xcalloc(tracker->tree.nodes.count, sizeof *indexes);
    for (size_t i = 1; i < tracker->tree.nodes.count; i++) {
        struct profile_stack node = tracker->tree.nodes.items[i];
        uint32_t sample = node.location & ~WALL_CPU_SAMPLE;
        if (node.location & WALL_CPU_SAMPLE)
            indexes[i] = perf_stacks ? perf_stacks[sample] : sample;
        else if (node.location & WALL_WAIT)
            indexes[i] = indexes[node.parent];
        else
            indexes[i] =
                stack_tree_node(&tracker->inputs.stacks->tree, indexes[node.parent], node.location);
    }
    return indexes;
}

void wall_tracker_describe(const struct wall_tracker *tracker, struct profile *profile)
{
    if (tracker->lacks_times || tracker->lacks_children)
        notes_add(&profile->notes, NOTE_WALL_MISSING,
                  "Wall time leaves out %s: this kernel has no /proc/PID/task/TID/%s.",
                  tracker->lacks_times ? "all waiting" : "the waiting of child processes",
                  tracker->lacks_times ? "schedstat" : "children");
    if (*tracker->refused_name)
        notes_add(&profile->notes, NOTE_INCOMPLETE_STACKS,
                  "Blocked threads of %s%s have no stacks, and their wall time is " PROFILE_BLOCKED
                  ": the kernel refused to show them, and so their locks. Record as root, or check "
                  "kernel.yama.ptrace_scope and the seccomp policy, and that the program is "
                  "neither set-user-ID nor undumpable.",
                  tracker->refused_name, tracker->has_other_refusals ? " and other programs" : "")
            ->gaps |= GAP_CONTENTION;
    if (tracker->stalled_ns)
        notes_add(&profile->notes, NOTE_RECORDER_STOPPED,
                  "The recorder was stopped for about %.0f s. Wall time in that stretch is "
                  "guessed from where threads were before and after it.",
                  (double)tracker->stalled_ns / 1e9);
    if (tracker->rounds && tracker->delayed_ns / tracker->rounds > NOTABLE_INTERVAL_NS)
        notes_add(&profile->notes, NOTE_FEW_WALL_SAMPLES,
                  "To keep the cost down with so many busy threads, each was looked at only every "
                  "%.1f s. Short waits are estimated from few polls.",
                  (double)profile->duration_ns / (double)tracker->rounds / 1e9);
}
