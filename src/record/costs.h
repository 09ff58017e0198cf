/* Turns tallies into a profile's threads, rows, columns and histograms. */
#pragma once

#include "record/ledger/ledger.h"

/* A tally and the process that it belongs to. */
struct part {
    const struct tally *tally;
    uint32_t process;
    const uint32_t
        *stacks;       /* for a tally with a tree of its own, each stack in the ledger's; or NULL */
    uint32_t *threads; /* for the census, room for each thread's index in the profile; or NULL */
};

typedef VEC(struct part) part_list;

/* Adds the threads, rows and columns. Until costs_end, another thread may be filling in the
 * columns' values: leave those, the rows and the ledger as they are. */
struct costs *costs_begin(const struct ledger *ledger, const part_list *parts, double fault_factor,
                          struct profile *profile);
void costs_end(struct costs *costs);

/* The metric that a kind of sampled figure becomes, and a figure in that metric's unit. */
const char *costs_sampled_name(enum sampled kind);
uint64_t costs_in_unit(enum sampled kind, uint64_t value, double fault_factor);
