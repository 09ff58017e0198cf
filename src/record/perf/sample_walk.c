#include "record/perf/sample_walk.h"

#include "record/perf/stack_copy.h"
#include "unwind/kept_stack.h"
#include "unwind/walk.h"

static enum walk_end walk_in(struct stack_copy *copy, struct walk *walk)
{
    struct unwind_registers last;
    walk->memory = (struct unwind_memory){stack_copy_read, copy};
    return walk_interrupted(walk, &copy->sample->registers, &last);
}

struct walked sample_walk(struct address_space *space, const struct perf_record *record,
                          struct stack_tree *tree, uint64_t *frames)
{
    const struct perf_sample *sample = &record->sample;
    if (!sample->registers.known)
        return (struct walked){0};
    struct rule_source rules = address_space_rules(space);
    struct walk walk = {&rules, .capacity = UNWIND_MAX_DEPTH};
    walk.frames = frames;
    struct stack_copy copy = {sample, .live.tid = (pid_t)record->running.tid};
    enum walk_end end = walk_in(&copy, &walk);
    /* Late frames are believed only if they lead to the root. */
    if (end != WALK_ROOT && copy.went_beyond) {
        copy = (struct stack_copy){.sample = sample};
        end = walk_in(&copy, &walk);
    }
    /* Within exec and exit, the registers belong to memory that is gone. */
    if (sample->is_in_kernel && (!walk.count || (!sample->stack_size && !sample->faults)))
        return (struct walked){0};

    struct placed_stack stack = address_space_place(space, &walk, end, record->time_ns, tree);
    return (struct walked){stack.node, stack.is_in_agent, copy.went_beyond};
}
