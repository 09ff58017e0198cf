/* Figures by process image, and what its resident memory was made of. */
#pragma once

#include "profile/aliases/aliases.h"
#include "query/select/query.h"

/* Where it stands for several images, counts and times are sums and sizes are the highest one's. */
struct process_row {
    const struct profile_process *process; /* NULL if several were folded here */
    const char *name;                      /* NULL if their names differ */
    uint64_t count;
    bool heap_seen; /* in part at least, so it has figures */
    bool is_heap_whole;
    bool has_breakdown; /* of its resident memory, taken within the span */
    uint64_t peak_ns;   /* or TIME_UNKNOWN */
    int64_t peak_bytes, mapped_peak_bytes, max_rss_bytes; /* each at its own highest */
    int64_t allocations, allocated_bytes, leaked_bytes;
    int64_t cpu_microseconds;
    size_t depth; /* in an outline */
};

/* NULL if it stands for several names. */
static inline const char *process_row_label(const struct profile *profile,
                                            const struct process_row *row)
{
    return row->process ? process_label(profile, row->process) : row->name;
}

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

/* The index of the outline's row that stands for a row of its list; SIZE_MAX if none does. */
size_t processes_outline_find(const struct profile *profile, const struct process_list *outline,
                              const struct process_row *row);

enum resident_part {
    RESIDENT_HEAP,
    RESIDENT_ALLOCATOR,
    RESIDENT_MAPPINGS,
    RESIDENT_FILES,
    RESIDENT_STACKS,
    RESIDENT_CAIRN,
    RESIDENT_SHARED,
    RESIDENT_INHERITED,
    RESIDENT_UNSEEN,
    RESIDENT_UNEXPLAINED,
    RESIDENT_PARTS,
};

/* The parts add up to the breakdown's RSS. */
struct resident {
    int64_t bytes[RESIDENT_PARTS];
    enum resident_part by_size[RESIDENT_PARTS]; /* the largest first */
};

struct resident resident_of(const struct profile_breakdown *breakdown);

/* Of a breakdown that is split: the allocator's headers, padding and tables. */
static inline uint64_t breakdown_padding(const struct profile_breakdown *breakdown)
{
    return breakdown->allocator - breakdown->pinned - breakdown->returnable - breakdown->huge_slack;
}

enum { RESIDENT_MAX_SHOWN = 3 };

/* The processes whose breakdowns matter most, the largest first: one of each name, and none that is
 * tiny beside the first. Returns how many. */
size_t resident_choose(const struct process_list *list,
                       const struct process_row *chosen[RESIDENT_MAX_SHOWN]);
