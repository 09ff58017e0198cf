/* Follows the processes and threads that /proc shows, and adds up their time off a CPU. Times are
 * CLOCK_MONOTONIC. */
#pragma once

#include "record/remote/address_space.h"
#include "record/remote/sampler_inputs.h"
#include "record/wall/holds.h"
#include "record/wall/time_account.h"

/* What a poll has found out about the lock that a thread waits for. Zeroed for any other wait. */
struct lock_watch {
    struct hold *hold; /* a reference */
    string_id name;
    uint32_t owner; /* as in struct lock_owner */
};

/* How a thread was waiting when it was found to be in a deadlock. */
struct deadlock_mark {
    uint32_t number; /* 0: it is in none */
    uint32_t wait, stack;
    struct wait_cause cause;
    uint32_t awaited;
};

/* A deadlock of which a thread is gone: it has gone on, or its whole image is ending. */
struct left_deadlock {
    uint32_t number;
    uint64_t layout; /* of that image */
};

struct wall_thread {
    pid_t tid;
    uint32_t known_tid; /* to the source of CPU samples and the agent */
    uint32_t inner_tid; /* in its own namespace */
    uint32_t tally;
    char name[16];
    struct time_account account;
    uint32_t quiet_polls; /* in a row, which found that it had not run */

    uint32_t blocked_stack; /* at the last poll that found it so */
    struct wait_cause cause;
    uint32_t wait; /* its number in the tracker's table; or 0 */
    struct lock_watch lock;
    struct deadlock_mark deadlock;
    uint64_t held_lock; /* the address of one with which it was last sampled, and that stack */
    uint32_t held_stack;
    uint64_t halted_ns;      /* since when it is known not to have run */
    bool has_stale_mappings; /* that was walked by mappings which may have been out of date */
    uint64_t walked_ns, walked_version;
    uint32_t running_stack; /* of a recent CPU sample; or 0 */
    uint64_t unplaced_ns;   /* of waiting for a CPU, until there is one */
    bool has_had_sample, has_no_timer;
    uint64_t unsampled_ns; /* that it has run before its first sample */
};

struct wall_process {
    pid_t pid;
    struct process_entry *entry; /* these three are its current image's */
    struct tally tally;
    uint64_t refused_ns;   /* of blocked time whose stacks could not be read */
    uint64_t layout;       /* as in struct thread_status */
    bool is_in_namespace;  /* of pids, other than the recorder's */
    uint32_t zombie_count; /* threads that have ended and are still listed */
    uint64_t checked_ns;   /* when its threads were last known to be these */
    VEC(struct wall_thread) threads;

    struct address_space space;
    uint64_t space_read_ns, space_cost_ns;
    struct map locks; /* by address, those that its threads have lately waited for */
    VEC(struct left_deadlock) left_deadlocks;
};

struct wall_tracker {
    struct sampler_inputs inputs;
    const struct perf_events *events; /* or NULL */
    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */

    pthread_mutex_t lock;   /* for the rest */
    struct stack_tree tree; /* its locations may have a tag */
    uint64_t *frames;       /* room for one walk */
    struct code_files files;

    struct lock_symbols symbols;
    VEC(struct profile_wait) waits; /* with names of `symbols`, and stacks of `tree` */
    struct map wait_numbers;
    VEC(struct hold *) open_holds;
    unsigned round_probes; /* opened in this round */
    uint32_t deadlocks;

    VEC(struct wall_process *) processes;
    struct map known_pids;      /* those, and others that are not wanted */
    struct process_entry *root; /* adopts orphans */
    char refused_name[16];      /* of the first program that had much time without stacks */
    bool has_other_refusals;

    uint64_t rounds, delayed_ns; /* the second by the budget */
    uint64_t stalled_ns;         /* in which no round could run, as when the recorder was stopped */
    uint32_t refused_stack;      /* what stands for those that may not be read; 0 until then */
    uint64_t last_round_ns;
    bool adopts_orphans;
    bool lacks_times, lacks_children; /* the kernel does */
    bool is_ending;                   /* the recording is; what is found gone has only just gone */
};

/* Tags. The rest of the location is a node of the CPU samples' tree, or the number of a wait. */
#define WALL_CPU_SAMPLE 0x80000000u
#define WALL_WAIT 0x40000000u
#define WALL_TAGS (WALL_CPU_SAMPLE | WALL_WAIT)

/* Starts the polling thread. With `adopts_orphans`, it follows the recorder's children too. */
struct wall_tracker *wall_sampler_start(const struct sampler_inputs *inputs,
                                        const struct perf_events *events, bool adopts_orphans);

/* Takes the lock, which holds the thread still, and brings the totals up to date. */
void wall_sampler_lock(struct wall_tracker *tracker);

/* Ends the thread and takes a last poll. The tracker can still be locked and read. */
void wall_sampler_finish(struct wall_tracker *tracker);

/* Polls the threads that are due, and finds those that have come and gone. */
void wall_tracker_round(struct wall_tracker *tracker);

/* Books the time since each thread's last poll, so that totals are complete. */
void wall_tracker_settle(struct wall_tracker *tracker, uint64_t now_ns);

/* Adds its stacks to the ledger's tree, and gives the index of each there; the caller frees that.
 * `perf_stacks` is the same for the tree of perf events, or NULL with timers. */
uint32_t *wall_tracker_merge_stacks(const struct wall_tracker *tracker,
                                    const uint32_t *perf_stacks);

/* Adds what the profile must say of wall time. */
void wall_tracker_describe(const struct wall_tracker *tracker, struct profile *profile);

void wall_tracker_free(struct wall_tracker *tracker);

/* Adds the table of waits to the profile. `stacks` is from wall_tracker_merge_stacks. Gives the
 * wait of each node of the tree, as a row has it; the caller frees that. */
uint32_t *waits_add(const struct wall_tracker *tracker, const uint32_t *stacks,
                    struct profile *profile);

/* The number of an entry of that table, which is added if it is new. */
uint32_t waits_number(struct wall_tracker *tracker, enum wait_kind kind, string_id lock,
                      uint32_t waiter_stack);

/* The node under which to book a stack's time in a wait, which may be 0. */
uint32_t waits_node(struct wall_tracker *tracker, uint32_t stack, uint32_t wait);

/* These two may give NULL. */
struct wall_process *wall_find_process(const struct wall_tracker *tracker, pid_t pid);
struct wall_thread *wall_process_find_thread(const struct wall_process *process,
                                             uint32_t inner_tid);

/* Spreads a cost over the stretch, which may hold many points of the timeline. */
void wall_book(struct tally *tally, uint32_t thread, uint32_t node, enum time_cost kind,
               uint64_t ns, struct poll_stretch stretch);

struct thread_poll {
    struct wall_tracker *tracker;
    struct wall_process *process;
    struct wall_thread *thread;
};

static inline struct thread_id poll_id(const struct thread_poll *poll)
{
    return (struct thread_id){poll->process->pid, poll->thread->tid};
}

/* Between two readings of a process's mappings, in multiples of their cost. */
enum mappings_rest { REST_USUALLY = 300, REST_AFTER_BAD_WALK = 30 };

/* False if it is too early. */
bool poll_refresh_mappings(const struct thread_poll *poll, enum mappings_rest rest);

struct halt {
    uint32_t stack; /* 0 if the thread is not blocked */
    struct wait_cause cause;
    bool has_woken; /* it was, but has run since */
};

/* Finds where the thread is while its counts are `times`, and books nothing. If that fails because
 * it has run meanwhile, `times` is brought up to date. */
struct halt poll_look(const struct thread_poll *poll, struct thread_times *times);

/* For a thread whose cause is a lock. */
void contention_follow(const struct thread_poll *waiter, struct lock_watch *watch);

/* For such a thread too. The first looks in other processes if the lock is shared. The second is
 * for an owner that was not found. */
bool contention_find_owner(const struct thread_poll *waiter, uint32_t owner,
                           struct thread_poll *holder);
bool contention_owner_has_ended(const struct thread_poll *waiter, uint32_t owner);

/* Forgets the locks that nobody has waited for in the rounds just before that one. */
void contention_forget(struct wall_process *process, uint64_t round);

/* After each poll of a thread. */
void deadlock_check(const struct thread_poll *poll);

/* For a thread that is gone. */
void deadlock_notice_end(const struct thread_poll *poll);

/* Books its time since the last poll. False if it is gone. */
bool poll_thread(const struct thread_poll *poll);

/* Without polling, takes it to have gone on as it was until then. */
void poll_extrapolate(const struct thread_poll *poll, uint64_t time_ns);

/* Adds to the thread's track. `busy_ns` is its time on a CPU since the last stop. */
void poll_add_to_track(const struct thread_poll *poll, enum profile_activity activity,
                       uint64_t time_ns, uint64_t busy_ns);

/* Several may be of one thread, one after another. */
struct placed_track {
    const struct track *track;
    uint32_t thread; /* in the profile */
};

typedef VEC(struct placed_track) track_list;

/* Adds the sightings, and each point's busiest thread. `stacks` has each stack's index in the
 * profile, and `unknown_stack` stands in for that of a running thread. */
void sightings_add(const track_list *tracks, const uint32_t *stacks, uint32_t unknown_stack,
                   struct profile *profile);
