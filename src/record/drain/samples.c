#include "record/drain/samples.h"

static void charge(struct source *source, const struct ledger *ledger, uint32_t stack,
                   enum sampled kind, uint64_t amount)
{
    if (amount)
        tally_sampled(&source->image->tally, source->thread, stack,
                      clock_to_ns(&ledger->clock, ledger->now))[kind] += amount;
}

void samples_apply(struct source *source, struct ledger *ledger, enum wire_kind kind,
                   uint64_t value, uint64_t size)
{
    struct stacks *stacks = &ledger->stacks;
    if (source->image->pauses) {
        ledger->paused_cpu_ns += value + size;
        return;
    }
    if (kind == WIRE_UNSAMPLED) {
        charge(source, ledger, stacks_labelled(stacks, 0, LABEL_UNSAMPLED), SAMPLED_CPU_NS, value);
        return;
    }
    uint32_t stack = trail_stack(&source->trail, stacks, source->image);
    VEC_EACH (thread, source->image->threads)
        if (thread->tally == source->thread)
            latest_samples_put(stacks->latest_samples, source->image->identity.outer_pid,
                               thread->tid, stack);
    if (kind == WIRE_OVERHEAD) {
        charge(source, ledger, stack, SAMPLED_OVERHEAD_NS, size);
        return;
    }
    source->image->cpu_ns += size + value;
    uint32_t in_kernel = value ? stacks_labelled(stacks, stack, LABEL_KERNEL) : stack;
    charge(source, ledger, stack, SAMPLED_CPU_NS, size);
    charge(source, ledger, in_kernel, SAMPLED_CPU_NS, value);
    charge(source, ledger, value > size ? in_kernel : stack, SAMPLED_COUNT, 1);
}
