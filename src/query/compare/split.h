/* Splits the difference in elapsed time between two variants into parts that add up to it. The
 * sizes come from the timed runs; profiles give only the proportions within them. */
#pragma once

#include "query/compare/breakdown.h"
#include "query/compare/roles.h"
#include "query/compare/run_usage.h"

struct split_input {
    const run_usage_list *runs;
    const struct profile *profile; /* the sum of `profiled_runs` recordings of time; or NULL */
    size_t profiled_runs;
    /* One made with timers, for where `profile` does not say what called the kernel; or NULL. */
    const struct profile *timer_profile;
    const char *library; /* as for roles_find */
};

struct split_part {
    struct change change;
    struct breakdown sites;     /* in the program's own code */
    struct breakdown functions; /* that ran, or entered the kernel, or blocked */
};

/* Times are microseconds of elapsed time: CPU time is divided by `cpus`. */
struct split {
    struct change elapsed;
    double cpus; /* the most that either variant kept busy on average, and at least 1 */
    struct split_part parts[PARTS];
    bool has_profiles; /* without them, the allocator's time is in the program's */
    enum profile_cpu_source sampler;
    bool places_kernel_by_timers;

    struct change cpu, faults;
    struct breakdown fault_sites; /* empty without perf events */
    struct change blocked;        /* the part of waiting that has a stack */
    /* The part of the kernel's time and of waiting that is for locks, and that for the allocator's.
     */
    struct change locks, allocator_locks;
    struct breakdown lock_sites;
    /* The kernel's time, for the allocator, on calls that move the heap's end and that map blocks.
     */
    struct change trimming, mapping;
    double queued_share; /* of a recorded run's time, the most that went on waiting for a CPU */

    struct string_table texts;
};

struct split split_build(const struct split_input inputs[SIDES]);
void split_free(struct split *split);
