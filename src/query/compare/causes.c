#include "query/compare/causes.h"

#include <math.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LEAST_EXCESS_FAULTS = 1000,
    LEAST_EXCESS_SWITCHES = 20,
};

/* Of all that the fast variant saves, a cause accounts for at least this share. */
#define LEAST_SHARE 0.25
/* Counts of allocations that are nearer than this are the same work. */
#define SAME_COUNT_RATIO 1.25
/* A remedy that leaves this much of the time has gained nothing. */
#define NO_GAIN_RATIO 0.9

static struct costs_seen gather_side(const struct split *split, const struct variant *variant,
                                     enum side side)
{
    struct costs_seen costs = {
        .locks_us = (double)change_on(split->locks, side),
        .allocator_locks_us = (double)change_on(split->allocator_locks, side),
        .trimming_us = (double)change_on(split->trimming, side),
        .mapping_us = (double)change_on(split->mapping, side),
        .faults = variant->typical.faults,
        .voluntary_switches = variant->typical.voluntary_switches,
        .max_rss_bytes = variant->typical.max_rss_bytes,
        .allocations = variant->heap.allocations,
        .bytes = variant->heap.bytes,
        .large_bytes = variant->heap.large_bytes,
        .huge_bytes = variant->heap.huge_bytes,
        .uses_glibc = variant->heap.allocator && strcmp(variant->heap.allocator, "glibc") == 0,
    };
    for (enum part part = 0; part < PARTS; part++)
        costs.parts_us[part] = (double)change_on(
            part == PART_WAITING ? split->blocked : split->parts[part].change, side);
    return costs;
}

struct evidence evidence_gather(const struct split *split,
                                const struct variant *const variants[SIDES], enum side slow)
{
    return (struct evidence){
        .slow = gather_side(split, variants[slow], slow),
        .fast = gather_side(split, variants[!slow], !slow),
        .kernel_differs = !change_is_noise(split->parts[PART_KERNEL].change),
        .allocator_differs = !change_is_noise(split->parts[PART_ALLOCATOR].change),
    };
}

static double saving_in(const struct evidence *evidence, enum part part)
{
    return evidence->slow.parts_us[part] - evidence->fast.parts_us[part];
}

static bool matters(const struct evidence *evidence, double saving_us)
{
    double all = 0;
    for (enum part part = 0; part < PARTS; part++)
        all += fmax(0, saving_in(evidence, part));
    return saving_us > 0 && saving_us >= LEAST_SHARE * all;
}

static double excess_faults(const struct evidence *evidence)
{
    return evidence->slow.faults - evidence->fast.faults;
}

/* It faults in far more than it ever holds, so it gives pages back and takes them again; and it
 * asks malloc for enough to explain that. */
static bool faults_again(const struct evidence *evidence)
{
    const struct costs_seen *slow = &evidence->slow;
    return slow->uses_glibc && evidence->kernel_differs &&
           matters(evidence, saving_in(evidence, PART_KERNEL)) &&
           excess_faults(evidence) >= fmax(LEAST_EXCESS_FAULTS, slow->faults / 3) &&
           slow->faults * PAGE_BYTES >= 1.5 * slow->max_rss_bytes &&
           slow->bytes >= excess_faults(evidence) * PAGE_BYTES / 4;
}

/* The calls under the allocator tell how the pages go back; if no sample fell in them, sizes do.
 * A thread's heap is trimmed with munmap too, once it has outgrown one mapping. */
static bool maps_blocks(const struct evidence *evidence)
{
    const struct costs_seen *slow = &evidence->slow;
    double needed_bytes = excess_faults(evidence) * PAGE_BYTES / 4;
    if (!slow->mapping_us && !slow->trimming_us)
        return slow->huge_bytes >= needed_bytes;
    return slow->mapping_us > slow->trimming_us &&
           (slow->large_bytes >= needed_bytes || slow->max_rss_bytes < GLIBC_THREAD_HEAP);
}

/* Threads that contend for an allocator also slow its code down, by taking its data from each
 * other's caches. So where its locks cost a fair part of that, all of it counts as theirs. */
static bool contends(const struct evidence *evidence)
{
    const struct costs_seen *slow = &evidence->slow, *fast = &evidence->fast;
    double saving = slow->locks_us - fast->locks_us;
    double in_allocator = fmax(0, saving_in(evidence, PART_ALLOCATOR));
    if (locks_are_allocators(evidence) && 8 * saving >= in_allocator)
        saving += in_allocator;
    return slow->locks_us >= 3 * fast->locks_us && matters(evidence, saving) &&
           slow->voluntary_switches >= fast->voluntary_switches + LEAST_EXCESS_SWITCHES;
}

static bool saves_in_allocator(const struct evidence *evidence)
{
    return evidence->allocator_differs && matters(evidence, saving_in(evidence, PART_ALLOCATOR)) &&
           evidence->slow.allocations && evidence->fast.allocations &&
           !(contends(evidence) && locks_are_allocators(evidence));
}

bool cause_is_suspected(enum cause cause, const struct evidence *evidence)
{
    const struct costs_seen *slow = &evidence->slow, *fast = &evidence->fast;
    switch (cause) {
    case CAUSE_TRIMMING:
        return faults_again(evidence) && !maps_blocks(evidence);
    case CAUSE_MMAP:
        return faults_again(evidence) && maps_blocks(evidence);
    case CAUSE_CONTENTION:
        return contends(evidence);
    case CAUSE_FAST_PATH:
        return saves_in_allocator(evidence) &&
               slow->allocations <= SAME_COUNT_RATIO * fast->allocations;
    default:
        return saves_in_allocator(evidence) &&
               slow->allocations > SAME_COUNT_RATIO * fast->allocations;
    }
}

bool cause_is_confirmed(enum cause cause, const struct evidence *evidence,
                        const struct run_usage *without, const struct run_usage *with)
{
    if (cause == CAUSE_TRIMMING || cause == CAUSE_MMAP)
        return with && without->faults - with->faults >= excess_faults(evidence) / 2;
    if (cause == CAUSE_CONTENTION && with)
        return 2 * with->voluntary_switches > without->voluntary_switches ||
               with->elapsed_us < NO_GAIN_RATIO * without->elapsed_us;
    return true;
}
