/* The way from a sample to its stack. */
#include "record/cpu/tracker.h"

#include "os/remote_memory.h"
#include "unwind/kept_stack.h"
#include "unwind/walk.h"

#include <string.h>
#include <sys/param.h>

enum { STACK_COPY_CHECK_WORDS = 4, CACHE_LINE = 64, PREFETCHED_BYTES = 1024 };

/* The memory that a sample's stack is walked in.
 *
 * The kernel copies 64 KiB at most. Frames beyond that are old and seldom change, so they are read
 * from the process itself, a few milliseconds late, provided that the outermost frames of the copy
 * are still in place there. So are the frames on another stack, such as those of Go that call C. */
struct stack_copy {
    const struct perf_sample *sample;
    struct remote_words live; /* with a tid of 0, the copy alone */

    uint64_t recent[STACK_COPY_CHECK_WORDS]; /* addresses read from the copy */
    size_t reads;
    bool went_beyond;
    size_t prefetched; /* the offset up to which */
};

static bool read_copied(const struct perf_sample *sample, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - sample->registers.value[UNWIND_SP];
    if (offset >= sample->stack_size || sample->stack_size - offset < sizeof *value)
        return false;
    memcpy(value, sample->stack + offset, sizeof *value);
    return true;
}

static bool is_still_in_place(struct stack_copy *copy)
{
    for (size_t i = 0; i < STACK_COPY_CHECK_WORDS && i < copy->reads; i++) {
        uint64_t then, now;
        if (!read_copied(copy->sample, copy->recent[i], &then) ||
            !remote_read_word(&copy->live, copy->recent[i], &now) || then != now)
            return false;
    }
    return copy->reads;
}

/* Another CPU wrote the copy, and each frame's place depends on the last. */
static void prefetch_past(struct stack_copy *copy, uint64_t address)
{
    size_t offset = address - copy->sample->registers.value[UNWIND_SP];
    size_t end = MIN(offset + PREFETCHED_BYTES, copy->sample->stack_size);
    for (offset = MAX(offset, copy->prefetched); offset < end; offset += CACHE_LINE)
        __builtin_prefetch(copy->sample->stack + offset);
    copy->prefetched = offset;
}

static bool stack_copy_read(void *context, uint64_t address, uint64_t *value)
{
    struct stack_copy *copy = context;
    if (read_copied(copy->sample, address, value)) {
        prefetch_past(copy, address);
        copy->recent[copy->reads++ % STACK_COPY_CHECK_WORDS] = address;
        return true;
    }
    if (!copy->live.tid || !(copy->went_beyond || is_still_in_place(copy)))
        return false;
    copy->went_beyond = true;
    return remote_read_word(&copy->live, address, value);
}

static enum walk_end walk_in(struct stack_copy *copy, struct walk *walk)
{
    struct unwind_registers last;
    walk->memory = (struct unwind_memory){stack_copy_read, copy};
    enum walk_end end = walk_interrupted(walk, &copy->sample->registers, &last);
    /* A return address of 0 is a fiber's root, but one read late may be what a later call left. */
    return end == WALK_ROOT && copy->went_beyond && !last.value[UNWIND_PC] ? WALK_BROKEN : end;
}

enum walk_end sample_unwind(struct address_space *space, const struct perf_record *record,
                            struct walk *walk, bool *has_late_frames)
{
    struct rule_source rules = address_space_rules(space);
    walk->rules = &rules;
    struct stack_copy copy = {&record->sample, .live.tid = (pid_t)record->running.tid};
    enum walk_end end = walk_in(&copy, walk);
    /* Late frames are believed only if they lead to the root. */
    if (end != WALK_ROOT && copy.went_beyond) {
        copy = (struct stack_copy){.sample = &record->sample};
        end = walk_in(&copy, walk);
    }
    *has_late_frames = copy.went_beyond;
    walk->rules = NULL;
    walk->memory.context = NULL;
    return end;
}

struct placed_stack sample_walk(struct cpu_tracker *tracker, struct address_space *space,
                                const struct perf_record *record)
{
    const struct perf_sample *sample = &record->sample;
    if (!sample->registers.known)
        return (struct placed_stack){0};
    struct walk walk = {.frames = tracker->frames, .capacity = UNWIND_MAX_DEPTH};
    bool is_late;
    enum walk_end end = sample_unwind(space, record, &walk, &is_late);
    /* Within exec and exit, the registers belong to memory that is gone. */
    if (sample->is_in_kernel && (!walk.count || (!sample->stack_size && !sample->faults)))
        return (struct placed_stack){0};

    struct placed_stack placed =
        address_space_place(space, &walk, end, record->time_ns, &tracker->tree);
    /* The way back from a side stack is read late too, but is no sign of a deep stack. */
    tracker->late_samples += is_late && !sample->faults && !placed.passes_agent;
    return placed;
}
