/* The addresses of the sampled blocks that are live. It takes no lock, and any thread may use it.
 */
#pragma once

#include "agent/common/agent.h"

#include <stdatomic.h>

enum {
    SAMPLED_FILTER_SIZE = 1 << 16,
    SAMPLED_FILTER_BYTES = 256, /* of addresses, for each count */
    SAMPLED_BUCKET_SLOTS = 8,   /* a cache line */
    SAMPLED_BUCKETS = 1 << 13,
    SAMPLED_SPARE_BUCKETS = 1 << 18,
};

struct sampled_bucket {
    _Alignas(64) _Atomic uintptr_t slots[SAMPLED_BUCKET_SLOTS];
};

/* Zeroed memory is an empty set. Only the pages in use are ever touched. */
struct sampled_blocks {
    /* How many there are in each 256 bytes, modulo its size. Neighbouring blocks share a cache line
     * here. A count that reaches 255 stays there. */
    _Atomic uint8_t filter[SAMPLED_FILTER_SIZE];
    _Atomic uint64_t spare_count;
    struct sampled_bucket buckets[SAMPLED_BUCKETS];
    struct sampled_bucket spare[SAMPLED_SPARE_BUCKETS]; /* for those whose bucket was full */
};

ALWAYS_INLINE _Atomic uint8_t *sampled_blocks_count(struct sampled_blocks *blocks,
                                                    uintptr_t address)
{
    return &blocks->filter[address / SAMPLED_FILTER_BYTES % SAMPLED_FILTER_SIZE];
}

/* Never false for a block that is in the set, since a free comes after its allocation. */
ALWAYS_INLINE bool sampled_blocks_may_hold(struct sampled_blocks *blocks, uintptr_t address)
{
    return atomic_load_explicit(sampled_blocks_count(blocks, address), memory_order_relaxed);
}

/* From now on sampled_blocks_may_hold is true for the address, though it is not in the set. */
ALWAYS_INLINE void sampled_blocks_watch(struct sampled_blocks *blocks, uintptr_t address)
{
    *sampled_blocks_count(blocks, address) = UINT8_MAX;
}

/* False if there is no room. The address must not be 0. */
bool sampled_blocks_add(struct sampled_blocks *blocks, uintptr_t address);

/* False if it was not there. */
bool sampled_blocks_remove(struct sampled_blocks *blocks, uintptr_t address);
