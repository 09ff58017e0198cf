/* The processes and threads that perf events tell of, and their costs. These are kept apart from
 * the ledger's, since they include programs without an agent; a snapshot joins the two.
 *
 * A thread's time on a CPU is known exactly from its switches. Samples spend that time,
 * and what they leave is the kernel's where that cannot be sampled. */
#pragma once

#include "record/ledger/image.h"
#include "record/ledger/pauses.h"
#include "record/perf/sample_walk.h"

/* A process image, or past a limit all later ones of a name. */
struct task_entry {
    uint32_t pid;
    uint32_t parent; /* a lower entry, or PROFILE_NONE */
    uint64_t count;
    bool is_group, is_forked;
    char name[16];
    char *command;             /* or NULL */
    uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
    enum profile_ending ending;
    struct tally tally; /* of the images that have ended */
};

struct task_thread {
    uint32_t tally;
    uint64_t unspent_ns;
    uint64_t spent_ns, debt_ns; /* by its samples, and beyond what it had */
    uint64_t faulted_rings;     /* a bit for each, modulo 64 */
    char name[16];
};

struct task_process {
    struct image *image; /* for its threads and totals */
    uint32_t entry;
    struct address_space space;
    struct map threads; /* tid → struct task_thread * */
};

struct running_task {
    uint32_t tid; /* 0: none of ours */
    uint64_t since_ns;
};

struct tasks {
    const struct perf_events *events;
    struct stacks *stacks;
    struct pauses *pauses;
    uint32_t first_pid; /* 0 for the whole system */
    bool follows_children;
    uint64_t start_ns; /* of the recording, on CLOCK_MONOTONIC */
    uint64_t now_ns;   /* since then, by the latest record */

    struct stack_tree tree; /* of locations in `stacks` */
    uint64_t *frames;       /* room for one walk */
    struct code_files files;
    struct map processes; /* pid → struct task_process * */
    VEC(struct task_entry) entries;
    VEC(uint32_t) groups;         /* entries */
    struct running_task *running; /* by ring */
    uint64_t samples, late_samples, kernel_samples, agent_faults, lost;
    uint64_t paused_ns, paused_faults;
    uint64_t lost_ns; /* unspent time that lost samples may account for */
};

void tasks_init(struct tasks *tasks, const struct perf_events *events, struct stacks *stacks,
                struct pauses *pauses, uint32_t first_pid, bool follows_children,
                uint64_t start_ns);

/* For perf_records_read. */
void tasks_apply(void *tasks, struct perf_record *record);

/* Books the unspent time of the running threads, so that totals are complete. */
void tasks_settle(struct tasks *tasks);

void tasks_free(struct tasks *tasks);
