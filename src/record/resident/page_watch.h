/* Decides when the pages of an image are counted, and which counts are kept. A count holds up the
 * draining thread, for which all of this is. */
#pragma once

#include "record/resident/breakdown.h"

/* CPU time that counts have taken, for the whole command. A zeroed one has spent nothing. */
struct page_budget {
    uint64_t busy_ns; /* while the program may have been waiting */
    uint64_t idle_ns; /* while it hardly ran, or for a snapshot */
    unsigned small_counts;
    uint64_t allocs, cpu_ns; /* at the latest review */
    bool is_idle;
};

/* A zeroed one has counted nothing. */
struct page_watch {
    struct profile_account accounts[PAGE_MOMENTS]; /* with an RSS of 0 for none */
    uint64_t level_bytes, level_since_ns;
    uint64_t reviewed_rss, tried_rss; /* at the latest review; the highest at a count */
    double tried_retention;           /* the most byte-nanoseconds kept, at a count */
};

enum page_occasion {
    OCCASION_REVIEW,
    OCCASION_HEAP_PEAK, /* a thread waits to free a block, with the heap at a new height */
    OCCASION_SNAPSHOT,
    OCCASION_END,
};

/* Before each round of reviews. `cpu_ns` is the program's so far. */
void page_budget_review(struct page_budget *budget, const struct ledger *ledger, uint64_t cpu_ns);

struct page_request {
    struct ledger *ledger;
    struct image *image;
    struct page_budget *budget;
    enum page_occasion occasion;
    uint64_t rss; /* as last read; for a review only */
};

bool page_watch_is_due(struct page_watch *watch, struct page_request request);

/* Counts, and gives the image's tally the shares. Returns the moments that the count now stands
 * for, a bit each. */
unsigned page_watch_count(struct page_watch *watch, struct page_request request,
                          const struct heap_facts *facts);

/* For an image that goes on. */
void page_watch_forget_end(struct page_watch *watch, struct image *image);

/* Gives a residency that has its breakdown the accounts, completed by the surveys that followed
 * their counts. */
void page_watch_describe(const struct page_watch *watch, const struct survey surveys[PAGE_MOMENTS],
                         struct residency *residency);
