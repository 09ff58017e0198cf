/* What the ledger knew of an image at one instant, copied for the thread that reads /proc. */
#pragma once

#include "record/heap/ledger.h"

enum owner {
    OWNER_UNKNOWN,
    OWNER_ALLOCATOR,
    OWNER_LARGE_BLOCK, /* the allocator's too, but it may never have been touched */
    OWNER_LINKED_ALLOCATOR,
    OWNER_MAPPING,
    OWNER_SHARED,
    OWNER_FILE,
    OWNER_STACK,
    OWNER_CAIRN,
    OWNERS,
};

struct claim {
    uint64_t start, end;
    enum owner owner;
    uint32_t mapper; /* of an own mapping: an index of `mappers` plus 1, or 0 */
};

enum { MAPPER_DEPTH = 6 };

/* A place in the code that has made own mappings, and one of its stacks within its module. */
struct mapper {
    uint32_t location;
    const char *path, *build_id; /* the recording's */
    uint64_t calls[MAPPER_DEPTH];
    size_t depth;
    uint64_t bytes;
};

struct heap_facts {
    uint64_t time_ns;
    uint64_t live_bytes, live_blocks;
    uint64_t peak_bytes, peak_ns;
    uint64_t inherited_bytes;    /* live in its parent at the fork */
    uint64_t unmapped_bytes;     /* by which own mappings and mapped files are below their peaks */
    uint64_t sample_bytes;       /* 0 if the heap is exact */
    bool has_grown_since_peak;   /* its blocks have spread to notably more pages */
    bool has_several_allocators; /* so that glibc's has only a part of the blocks */
    bool uses_glibc, uses_sanitizer;
    bool knows_all; /* Cairn has watched since the exec, here or in its ancestors */
    bool is_fork;
    bool has_earlier_memory;    /* as in struct image */
    bool is_exiting;            /* and with no inherited blocks, so its counts can be compared */
    uint64_t allocator_bytes;   /* what the allocator said then; or 0 */
    uint64_t allocations;       /* so far, if it is exiting */
    struct footprint footprint; /* of its blocks */
    VEC(struct claim) claims;
    VEC(struct mapper) mappers;
    VEC(uint32_t) tids;
};

/* On the draining thread. */
struct heap_facts heap_facts_gather(struct ledger *ledger, const struct image *image);
void heap_facts_free(struct heap_facts *facts);
