/* Charges a process's resident pages to the sites of its blocks and mappings. It needs the ledger
 * to stand still, so it is for the draining thread. */
#pragma once

#include "record/resident/facts.h"

struct page_count {
    page_shares shares;
    /* The parts that blocks and mappings tell. Its `rss` is 0 if the process could not be read. */
    struct profile_breakdown breakdown;
};

/* Unless `knows_all_blocks`, a page that looks free may not be, and the breakdown is not split. The
 * caller frees the shares. */
struct page_count page_count_take(const struct image *image, const struct heap_facts *facts,
                                  bool knows_all_blocks);

/* About the CPU time that it takes. */
uint64_t page_count_estimate_ns(const struct image *image);

/* Gives a survey's breakdown the parts of the allocator's memory from a count of about then. */
void breakdown_split(struct profile_breakdown *breakdown, const struct profile_breakdown *counted);
