#include "query/compare/comparison.h"

#include <math.h>

enum { FEW_RUNS = 5, SHORT_RUN_US = 20000 };

#define BUSY_QUEUED_SHARE 0.25
#define WIDE_RATIO 1.1

static void add_for_variant(struct notes *notes, const struct variant *variant,
                            const struct variant *first)
{
    if (variant->was_outlived)
        notes_add(notes, NOTE_COMPARISON,
                  "%s left processes running, whose work is not in its time.%s", variant->name,
                  variant->had_leftovers ? " They were killed after each run." : "");
    if (variant->has_other_errors)
        notes_add(notes, NOTE_COMPARISON,
                  "%s prints something else on stderr than %s did. Only stdout must match.",
                  variant->name, first->name);
    if (variant->typical.elapsed_us < SHORT_RUN_US)
        notes_add_once(notes, NOTE_COMPARISON,
                       "Runs this short are mostly the start of a process, and give few "
                       "samples. Use a larger input if you can.");
}

static void add_for_split(struct notes *notes, const struct split *split)
{
    if (!split->has_profiles)
        notes_add_once(notes, NOTE_COMPARISON,
                       "Without profiles, the allocator's time is counted in the program's, "
                       "and no places are known.");
    else if (split->sampler == PROFILE_CPU_TIMER)
        notes_add_once(notes, NOTE_COMPARISON,
                       "Perf events are not allowed here, so the samples come from timers. "
                       "They are fewer, and the places of page faults are missing. The "
                       "counts and the kernel's share do not depend on them.");
    else if (split->places_kernel_by_timers && !change_is_noise(split->parts[PART_KERNEL].change))
        notes_add_once(notes, NOTE_COMPARISON,
                       "Perf events may not sample the kernel here, so the places that called it "
                       "come from one run with timers, which gives fewer samples.");
}

void comparison_add_notes(struct comparison *comparison)
{
    struct notes *notes = &comparison->notes;
    if (!comparison->contrasts.count)
        return;
    if (comparison->runs < FEW_RUNS)
        notes_add(notes, NOTE_COMPARISON,
                  "With fewer than %d runs, the intervals assume that none was disturbed.",
                  FEW_RUNS);
    VEC_EACH (variant, comparison->variants)
        if (variant->status == VARIANT_OK)
            add_for_variant(notes, variant, comparison->variants.items);
    double queued = 0;
    VEC_EACH (contrast, comparison->contrasts) {
        add_for_split(notes, &contrast->split);
        struct bracket interval = contrast->speedup.interval;
        if (contrast->speedup.verdict == VERDICT_SAME &&
            fmax(interval.high, 1 / interval.low) > WIDE_RATIO)
            notes_add_once(notes, NOTE_COMPARISON,
                           "The times vary enough to hide a difference of over 10%. More "
                           "--runs would narrow that.");
        queued = fmax(queued, contrast->split.queued_share);
    }
    if (queued > BUSY_QUEUED_SHARE)
        notes_add(notes, NOTE_COMPARISON,
                  "Up to %.0f%% of the time went on waiting for a CPU: the machine is busy, or has "
                  "fewer CPUs than the program has threads.",
                  100 * queued);
}
