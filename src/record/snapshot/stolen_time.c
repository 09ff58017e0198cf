/* When a hypervisor stops the machine, a thread seems to stay on its CPU, and no sample comes. That
 * time is booked under a label, although the kernel does not count it as the program's. */
#include "record/snapshot/parts.h"

#include "profile/packed_changes.h"

static bool is_labelled(const struct profile *profile, size_t row, const uint32_t stacks[2])
{
    uint32_t stack = profile->rows.items[row].stack;
    return stack == stacks[0] || stack == stacks[1];
}

struct removal {
    const struct profile *profile;
    const uint32_t *stacks;
    double kept; /* the share of the labelled time */
};

/* Rounding down keeps a row's changes within its value. */
static int64_t reduce(void *context, struct profile_change change, int64_t amount)
{
    const struct removal *removal = context;
    return is_labelled(removal->profile, change.row, removal->stacks)
               ? (int64_t)((double)amount * removal->kept)
               : amount;
}

void stolen_time_remove(struct profile *profile, uint64_t excess_ns, const uint32_t stacks[2])
{
    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU);
    int64_t labelled = 0, excess = (int64_t)(excess_ns / 1000);
    for (size_t row = 0; row < profile->rows.count; row++)
        labelled += is_labelled(profile, row, stacks) ? cpu->values[row] : 0;
    if (!excess || excess > labelled + labelled / 16) /* the two clocks differ a little anyway */
        return;

    struct removal removal = {profile, stacks,
                              excess < labelled ? 1 - (double)excess / (double)labelled : 0};
    for (uint32_t row = 0; row < profile->rows.count; row++)
        cpu->values[row] = reduce(&removal, (struct profile_change){.row = row}, cpu->values[row]);
    packed_history_revise(profile, cpu, reduce, &removal);
}
