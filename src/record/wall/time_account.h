/* Divides a thread's life among running, waiting for a CPU and being blocked. The scheduler counts
 * the first two, and the third is the rest; a poll of the thread says where that was spent. */
#pragma once

#include "record/wall/thread_state.h"

struct time_account {
    uint64_t until_ns;
    struct thread_times times; /* at the last poll */
    bool is_blocked;           /* then */
    int64_t owed_ns;           /* off a CPU and not given out yet; below 0, given out too early */
    uint64_t runnable_ns;      /* counted and not given out yet */
};

/* In nanoseconds. Over a thread's life they add up to its length. */
struct time_shares {
    uint64_t running, runnable;
    uint64_t blocked_before, blocked_now; /* where the last poll and this one found it */
    uint64_t unseen;                      /* off a CPU, where no poll found it */
};

struct time_shares time_account_poll(struct time_account *account, uint64_t now_ns,
                                     struct thread_times times, bool is_blocked);

/* Gives out all that is left, taking the thread to have gone on as it was. */
struct time_shares time_account_close(struct time_account *account, uint64_t now_ns);
