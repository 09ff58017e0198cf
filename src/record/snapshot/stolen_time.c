/* When a hypervisor stops the machine, a thread seems to stay on its CPU, and no sample comes. That
 * time is booked under a label, although the kernel does not count it as the program's. */
#include "record/snapshot/parts.h"

static bool is_labelled(const struct profile *profile, size_t row, const uint32_t stacks[2])
{
    uint32_t stack = profile->rows.items[row].stack;
    return stack == stacks[0] || stack == stacks[1];
}

void stolen_time_remove(struct profile *profile, uint64_t excess_ns, const uint32_t stacks[2])
{
    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU);
    int64_t labelled = 0, excess = (int64_t)(excess_ns / 1000);
    for (size_t row = 0; row < profile->rows.count; row++)
        labelled += is_labelled(profile, row, stacks) ? cpu->values[row] : 0;
    if (!excess || excess > labelled + labelled / 16) /* the two clocks differ a little anyway */
        return;

    /* Rounding down keeps a row's changes within its value. */
    double kept = excess < labelled ? 1 - (double)excess / (double)labelled : 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        if (is_labelled(profile, row, stacks))
            cpu->values[row] = (int64_t)((double)cpu->values[row] * kept);
    for (size_t i = 0; cpu->changes && i < profile->changes.count; i++)
        if (is_labelled(profile, profile->changes.items[i].row, stacks))
            cpu->changes[i] = (int64_t)((double)cpu->changes[i] * kept);
}
