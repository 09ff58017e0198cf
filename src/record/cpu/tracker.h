/* Follows the processes and threads that perf events tell of, and adds up their costs.
 *
 * A thread's time on a CPU is known exactly from its context switches. Samples use up that time,
 * and what they leave is the kernel's where that cannot be sampled. */
#pragma once

#include "record/cpu/events.h"
#include "record/remote/address_space.h"
#include "record/remote/sampler_inputs.h"

struct cpu_thread {
    uint32_t tally;
    uint64_t unspent_ns;
    uint64_t spent_ns, debt_ns; /* by its samples, and beyond what it had */
    uint64_t faulted_rings;     /* a bit for each, modulo 64 */
    char name[16];
    bool is_preempted;
};

struct cpu_process {
    struct process_entry *entry;
    struct tally tally;
    struct address_space space;
    struct map threads; /* tid → struct cpu_thread * */
};

struct running_task {
    uint32_t tid; /* 0: none of ours */
    uint64_t since_ns;
};

/* Reading the kernel's symbols takes longer than a run with only these few. */
enum { FEW_KERNEL_SAMPLES = 16 };

/* One of the first few, whose frames wait to see whether more follow. */
struct early_kernel_sample {
    uint32_t node;  /* a label of its own, which stands in for them */
    uint32_t named; /* the node that has them, once there is one; or 0 */
    VEC(uint64_t) frames;
};

enum { LIFE_SIGN_SLOTS = 256 };

struct life_sign {
    uint32_t pid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
};

struct cpu_tracker {
    const struct perf_events *events;
    struct sampler_inputs inputs;
    pthread_t thread;
    int stop; /* an eventfd, which wakes the thread */
    _Atomic bool is_stopping;

    pthread_mutex_t lock; /* for the rest */
    uint64_t now_ns;      /* since the recording began, by the latest record */
    struct stack_tree tree;
    uint64_t *frames; /* room for one walk */
    struct code_files files;
    struct map processes;         /* pid → struct cpu_process * */
    struct running_task *running; /* by ring */
    uint64_t samples, late_samples, kernel_samples, agent_faults, lost_records;
    struct early_kernel_sample early_samples[FEW_KERNEL_SAMPLES];
    struct life_sign life_signs[LIFE_SIGN_SLOTS]; /* by pid, modulo their number */
    uint64_t paused_ns, paused_faults;
    uint64_t lost_ns; /* unspent time that lost samples may account for */
    bool has_missed_a_cpu;
};

/* Starts the thread that reads the events, which must outlast it. Stopping frees the tracker. */
struct cpu_tracker *cpu_sampler_start(const struct perf_events *events,
                                      const struct sampler_inputs *inputs);
void cpu_sampler_stop(struct cpu_tracker *tracker);

/* Takes the lock, which holds the thread still, and brings the totals up to date. */
void cpu_sampler_lock(struct cpu_tracker *tracker);

/* For a struct life_watcher. It takes the lock. */
uint64_t cpu_sampler_last_alive_ns(void *tracker, uint32_t pid);

/* Adds the tracker's stacks to the recording's. The caller frees their numbers there. */
uint32_t *cpu_tracker_merge_stacks(const struct cpu_tracker *tracker);

/* Walks the user part of a sample's stack. The caller sets the walk's `frames` and `capacity`. */
enum walk_end sample_unwind(struct address_space *space, const struct perf_record *record,
                            struct walk *walk, bool *has_late_frames);

/* The same, into the tracker's tree. */
struct placed_stack sample_walk(struct cpu_tracker *tracker, struct address_space *space,
                                const struct perf_record *record);

/* For perf_records_read. */
void cpu_tracker_apply(void *tracker, struct perf_record *record);

/* Books the unspent time of the running threads, so that totals are complete. */
void cpu_tracker_settle(struct cpu_tracker *tracker);

/* Adds what the profile must say of the samples. */
void cpu_tracker_describe(const struct cpu_tracker *tracker, struct profile *profile);

void cpu_tracker_free(struct cpu_tracker *tracker);
