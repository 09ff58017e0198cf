/* The events of the agent's CPU timers. */
#include "record/drain/stream.h"

#include "base/memory.h"

static void charge(struct stream *stream, const struct ledger *ledger, uint32_t stack,
                   enum time_cost kind, uint64_t amount)
{
    if (amount)
        tally_time_costs(&stream->image->tally, stream->thread, stack,
                         ledger_now_ns(ledger))[kind] += amount;
}

void samples_pass_holder_on(const struct stream *stream, struct ledger *ledger, uint64_t serial,
                            uint32_t tid)
{
    const struct ring_stack *stack = &stream->ring_stack;
    bool is_truncated = stack->depth && stack->frames.items[1].address == WIRE_TRUNCATED;
    struct lock_answer answer = {serial, tid, is_truncated, .count = stack->depth - is_truncated};
    answer.frames = xcalloc(answer.count + 1, sizeof *answer.frames);
    for (size_t i = 0; i < answer.count; i++)
        answer.frames[i] = stack->frames.items[stack->depth - i].address;
    lock_inquiry_put_answer(&ledger->lock_inquiry, answer);
}

void samples_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                   uint64_t value, uint64_t size)
{
    struct stacks *stacks = &ledger->stacks;
    if (stream->image->pauses) {
        ledger->paused_cpu_ns += value + size;
        return;
    }
    if (kind == WIRE_UNSAMPLED) {
        charge(stream, ledger, stack_tree_label(&stacks->tree, 0, LABEL_UNSAMPLED), COST_CPU_NS,
               value);
        return;
    }
    uint32_t stack = ring_stack_node(&stream->ring_stack, stacks, stream->image);
    VEC_EACH (thread, stream->image->tally.running_threads)
        if (thread->index == stream->thread)
            latest_samples_put(stacks->latest_samples, stream->image->identity.outer_pid,
                               thread->tid, stack);
    if (kind == WIRE_OVERHEAD) {
        charge(stream, ledger, stack, COST_OVERHEAD_NS, size);
        return;
    }
    stream->image->cpu_ns += size + value;
    uint32_t in_kernel = value ? stack_tree_label(&stacks->tree, stack, LABEL_KERNEL) : stack;
    charge(stream, ledger, stack, COST_CPU_NS, size);
    charge(stream, ledger, in_kernel, COST_CPU_NS, value);
    charge(stream, ledger, value > size ? in_kernel : stack, COST_SAMPLES, 1);
}
