/* The steps of a snapshot. The first lists the tallies, and the others fill in the profile. */
#pragma once

#include "record/snapshot/snapshot.h"

/* A tally and the process that it belongs to. */
struct part {
    const struct tally *tally;
    uint32_t process;
    enum process_source source;
    const uint32_t *stacks; /* from a sampler's tree to the ledger's; or NULL */
    const uint32_t *waits;  /* from the same tree to the rows' waits; or NULL */
    uint32_t *threads; /* for wall time, room for each thread's index in the profile; or NULL */
};

typedef VEC(struct part) part_list;

/* Adds the processes to a profile that has its duration, their costs to `parts`, and a note for
 * each program that never reported. Returns the command's last row, or PROFILE_NONE. */
uint32_t process_rows_add(const struct snapshot_sources *sources, struct profile *profile,
                          part_list *parts, struct pending_notes *notes);

/* Adds the threads, rows and columns. Until costs_end, another thread may be filling in the
 * columns' values: leave those, the rows and the ledger as they are. */
struct costs *costs_begin(const struct ledger *ledger, const part_list *parts, double fault_factor,
                          struct profile *profile);
void costs_end(struct costs *costs);

/* Adds the columns of the profile's accounts, after costs_end. */
void page_columns_add(const part_list *parts, struct profile *profile);

/* The metric that a kind of time cost becomes, and a figure in that metric's unit. */
const char *time_cost_metric(enum time_cost kind);
uint64_t time_cost_in_unit(enum time_cost kind, uint64_t value, double fault_factor);

/* Adds the changes, packed. Call it after points_add, and after costs_begin with the same parts.
 * With `is_final` it may use the sites' histories up. */
void changes_add(const struct ledger *ledger, const part_list *parts, double fault_factor,
                 bool is_final, struct profile *profile);

/* Takes the excess over the kernel's count from the CPU time of the rows with either stack. If they
 * have less than that, it has another cause, such as children that nobody waited for, and stays. */
void stolen_time_remove(struct profile *profile, uint64_t excess_ns, const uint32_t stacks[2]);
