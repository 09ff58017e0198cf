/* The processes and threads that /proc shows, and their time off a CPU. Like those of perf events,
 * they are kept apart from the ledger's and joined in a snapshot. Times are CLOCK_MONOTONIC. */
#pragma once

#include "record/ledger/ledger.h"
#include "record/remote/address_space.h"
#include "record/wall/time_account.h"
#include "record/wall/track.h"

/* A process image, or past a limit all later ones of a name. */
struct census_entry {
    uint32_t pid;
    uint32_t parent; /* a lower entry, or PROFILE_NONE */
    uint64_t count, running;
    bool is_group, is_forked;
    char name[16];
    char *command;
    uint64_t start_ns, end_ns;
    enum profile_ending ending;
    uint64_t refused_ns;      /* of blocked time whose stacks could not be read */
    struct image *image;      /* for its threads and totals, while more may come */
    struct tally tally;       /* afterwards */
    VEC(struct track) tracks; /* by thread of the tally */
};

struct census_thread {
    pid_t tid;
    uint32_t known_tid; /* to the source of CPU samples and the agent */
    uint32_t tally;
    char name[16];
    struct time_account account;
    uint32_t quiet_looks; /* in a row, which found that it had not run */

    uint32_t blocked_stack; /* at the last look that found it so */
    bool is_doubted;        /* that was walked by mappings which may have been out of date */
    uint64_t walked_ns, walked_version;
    uint32_t running_stack; /* of a recent CPU sample; or 0 */
    uint64_t unplaced_ns;   /* of waiting for a CPU, until there is one */
    bool was_sampled, has_no_timer;
    uint64_t unsampled_ns; /* that it has run before its first sample */
};

struct census_process {
    pid_t pid;
    uint32_t entry;
    uint64_t layout;       /* as in struct thread_status */
    bool is_in_namespace;  /* of pids, other than the recorder's */
    uint32_t zombie_count; /* threads that have ended and are still listed */
    uint64_t checked_ns;   /* when its threads were last known to be these */
    VEC(struct census_thread) threads;

    struct address_space space;
    uint64_t space_read_ns, space_cost_ns;
};

struct census {
    struct stacks *stacks;
    struct pauses *pauses;
    struct record_settings settings;
    pid_t first_pid;
    uint64_t start_ns;

    /* Of locations in `stacks`. One with CENSUS_SAMPLED is a whole stack of the CPU samples' tree.
     */
    struct stack_tree tree;
    uint64_t *frames; /* room for one walk */
    struct code_files files;

    VEC(struct census_process *) processes;
    struct map known_pids; /* those, and others that are not wanted */
    VEC(struct census_entry) entries;
    VEC(uint32_t) groups;        /* entries */
    uint64_t rounds, delayed_ns; /* the second by the budget */
    uint64_t stalled_ns;         /* in which no round could run, as when the recorder was stopped */
    uint32_t refused_stack;      /* what stands for those that may not be read; 0 until then */
    uint64_t last_round_ns;
    uint64_t first_start_ticks;
    bool lacks_times, lacks_children; /* the kernel does */
    bool is_ending;                   /* the recording is; what is found gone has only just gone */
};

#define CENSUS_SAMPLED 0x80000000u

/* `elders` are the children that the recorder had before the recording, which are left out. */
void census_init(struct census *census, struct ledger *ledger, pid_t first_pid, number_list elders);

/* Looks at the threads that are due, and finds those that have come and gone. */
void census_round(struct census *census);

/* Books the time since each thread's last look, so that totals are complete. */
void census_settle(struct census *census, uint64_t now_ns);

void census_free(struct census *census);
