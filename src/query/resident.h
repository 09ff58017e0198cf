/* What processes' resident memory was made of. */
#pragma once

#include "query/processes.h"

enum resident_part {
    RESIDENT_HEAP,
    RESIDENT_ALLOCATOR,
    RESIDENT_MAPPINGS,
    RESIDENT_FILES,
    RESIDENT_STACKS,
    RESIDENT_CAIRN,
    RESIDENT_UNEXPLAINED,
    RESIDENT_PARTS,
};

/* The parts add up to the account's RSS. */
struct resident {
    int64_t bytes[RESIDENT_PARTS];
    enum resident_part by_size[RESIDENT_PARTS]; /* the largest first */
};

struct resident resident_of(const struct profile_account *account);

enum { RESIDENT_MAX_SHOWN = 3 };

/* The processes whose accounts matter most, the largest first: one of each name, and none that is
 * tiny beside the first. Returns how many. */
size_t resident_choose(const struct process_list *list,
                       const struct process_row *chosen[RESIDENT_MAX_SHOWN]);
