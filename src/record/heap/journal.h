/* The changes that one thread's events have made to sites, but not yet to the levels.
 *
 * Blocks and sites need order only within a zone, so several rings can be digested at once. The
 * levels and their peaks need one order for all. They get it batch by batch: settling a batch takes
 * the same short time however many changes it has. */
#pragma once

#include "record/heap/image.h"

struct change {
    uint32_t site;
    int32_t size; /* of a block that was allocated; its complement for one that was freed */
};

enum { CHANGE_SIZE_BITS = 31 };

/* The changes from one stamp to the next. */
struct run {
    uint64_t rank, time;
    uint64_t last_block; /* the thread's, before the run */
    uint32_t first;      /* of the journal's changes */
    uint8_t stamp;       /* its enum wire_kind; 0 if it goes on from an earlier call */
};

/* Runs between which no other ring's event has to come. */
struct batch {
    uint64_t rank, time;
    uint32_t first, high_end, end; /* of the journal's changes */
    uint32_t allocs;
    int64_t net, high; /* bytes added in all, and up to `high_end` */
    uint64_t high_time;
    uint64_t traffic;
    uint64_t last_block;
};

/* A ring's events that had no stamps of their own, and the error that this may cause. */
struct unstamped {
    uint64_t time;  /* at which they count */
    uint64_t bytes; /* the more of what they allocated and what they freed */
    double byte_ticks;
};

/* They all happened before `time`. */
static inline void unstamped_end(struct unstamped *unstamped, uint64_t time)
{
    if (unstamped->bytes && time > unstamped->time)
        unstamped->byte_ticks += (double)unstamped->bytes * (double)(time - unstamped->time);
    unstamped->bytes = 0;
}

/* A zeroed one is closed. */
struct journal {
    struct image *image;
    uint32_t thread;
    VEC(struct change) changes;
    VEC(struct batch) batches;
    size_t settled; /* of the batches */
    struct peak_place {
        uint64_t peak;  /* of a level, when last seen */
        uint32_t first; /* of the changes that came after it, if the sites already had them */
    } own, tree;
};

struct ledger;

void journal_open(struct journal *journal, struct ledger *ledger, struct image *image,
                  uint32_t thread);

/* Makes batches of `count` runs. One more follows them, which tells where the last ends. Without
 * `is_ahead` they are one batch. Safe beside other journals' calls. */
void journal_add_runs(struct journal *journal, const struct run *runs, size_t count, bool is_ahead,
                      struct unstamped *unstamped);

static inline bool journal_is_settled(const struct journal *journal)
{
    return journal->settled == journal->batches.count;
}

/* The rank of the next batch, which must exist. */
static inline uint64_t journal_next_rank(const struct journal *journal)
{
    return journal->batches.items[journal->settled].rank;
}

/* Settles the batches up to a rank. After the last the journal is closed, and then its sites have
 * their right shares of the peaks. */
void journal_settle(struct journal *journal, struct ledger *ledger, uint64_t limit);

void journal_free(struct journal *journal);
