/* Figures by process image. */
#pragma once

#include "query/query.h"

/* Where it stands for several images, counts and times are sums and sizes are the highest one's. */
struct process_row {
    const struct profile_process *process; /* NULL if several were folded here */
    const char *name;                      /* NULL if their names differ */
    uint64_t count;
    bool heap_seen;
    bool has_account; /* of its resident memory, taken within the span */
    uint64_t peak_ns; /* or TIME_UNKNOWN */
    int64_t peak_bytes, mapped_peak_bytes, max_rss_bytes; /* each at its own highest */
    int64_t allocations, allocated_bytes, leaked_bytes;
    int64_t cpu_microseconds;
    size_t depth; /* in an outline */
};

struct process_list {
    VEC(struct process_row) rows;
};

bool process_ran_within(const struct profile_process *process, const struct bounds *bounds);

/* A row for each selected image that ran in the span, in the profile's order. */
struct process_list processes_list(const struct query *query);

/* At most `max_rows` rows (6 or more), each parent before its children: the first image and the
 * largest, then the rest folded by name. Without the heap the busiest are kept instead, in a plain
 * ranking if they are not one family. Images that only forked and called exec are left out. */
struct process_list processes_outline(const struct profile *profile,
                                      const struct process_list *list, size_t max_rows);
