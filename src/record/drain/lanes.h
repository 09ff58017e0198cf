/* Digests several busy rings at once, ahead of the merge, on as many threads as help.
 *
 * A ring's lane goes as far as its thread kept to zones that it owned, since no other ring's event
 * can then bear on it. The merge only has the lanes' batches left to settle. */
#pragma once

#include "os/workers.h"
#include "record/drain/digest.h"

struct lane {
    struct digest digest;
    struct stream *stream;
};

struct lanes {
    VEC(struct lane *) all;
    size_t count; /* that are in use */
    struct ledger *ledger;
    pthread_mutex_t site_lock;
    bool is_wanted; /* threads have raced. Until then one at a time is busy, and lanes gain nothing
                     */
    uint64_t limit, last_lease;
    size_t bytes;             /* that the rings of those in use had waiting */
    struct map threads;       /* those that have a lane */
    struct workers *workers;  /* NULL until they are needed */
    size_t least_bytes;       /* for a ring to be worth a lane */
    size_t bytes_for_workers; /* and for all of them to be worth waking other threads */
    unsigned most_workers;
};

void lanes_init(struct lanes *lanes, struct ledger *ledger);

/* Gives a stream a lane in the next lanes_run, if that is safe and worth it. All earlier lanes must
 * have been settled. */
void lanes_offer(struct lanes *lanes, struct stream *stream);

/* Digests up to a rank, before which the timeline must have no point. Each stream then has its
 * journal in `ahead`, until that is settled. */
void lanes_run(struct lanes *lanes, uint64_t limit);

/* Of the batches that are left to settle; 0 if there are none. */
uint64_t lanes_last_rank(const struct lanes *lanes);

/* For before an event that looks at the totals. The agents stop their lanes there, so all that is
 * left is concurrent with it. */
void lanes_settle_all(struct lanes *lanes);

void lanes_free(struct lanes *lanes);
