/* The ranges that one process image has mapped through mmap and sbrk. None overlap. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

enum mapping_kind {
    MAPPING_ANONYMOUS,
    MAPPING_RESERVED,
    MAPPING_FILE,
    MAPPING_ALLOCATOR,
    MAPPING_INHERITED, /* anonymous or reserved, and from before a fork */
};

struct mapping {
    uint64_t start, end;
    enum mapping_kind kind;
    uint32_t site; /* for the first and third kinds, which are counted; for the last, a stack */
};

typedef VEC(struct mapping) mapping_list;

struct mappings {
    void *tree;
};

/* The range must be free and not empty. */
void mappings_add(struct mappings *mappings, struct mapping mapping);

/* Takes out all that lies in [start, end), cutting mappings at its ends, and appends the pieces. */
void mappings_cut(struct mappings *mappings, uint64_t start, uint64_t end, mapping_list *pieces);

/* NULL if nothing holds the address. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Appends all, in order. */
void mappings_list(const struct mappings *mappings, mapping_list *list);

void mappings_free(struct mappings *mappings);
