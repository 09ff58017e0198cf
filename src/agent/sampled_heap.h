/* --heap sampled: which blocks are reported (wire/poisson.h). Nothing here waits for the recorder.
 *
 * With glibc's allocator, which never calls back into a hook, a block that is not sampled takes the
 * quick way: a test, and a jump to the real function. With another, the hook has to see the call
 * return, so that what the allocator asks of itself is not given a second chance. */
#pragma once

#include "agent/sampled_blocks.h"
#include "agent/thread.h"

extern HIDDEN struct sampled_heap {
    struct sampled_blocks *blocks; /* NULL if the heap is not sampled; empty again after a fork */
    struct sampled_blocks *quick;  /* the same, if the quick way is open */
    uint64_t mean_gap, seed;
    _Atomic uint64_t threads;
} sampled_heap;

extern HIDDEN _Thread_local struct sampler {
    /* Their sum is the bytes before the next mark. The first is 0 where the quick way is closed. */
    uint64_t quick_gap, slow_gap;
    uint64_t random;        /* 0 before the first gap is drawn */
    uintptr_t latest_block; /* that was sampled, and the gap right after it */
    uint64_t latest_gap;
} sampler;

/* While the agent starts. False if the heap should be sampled and cannot be. */
bool sampled_heap_start(void);

ALWAYS_INLINE bool sampled_heap_skips_allocation(size_t size)
{
    if (sampler.quick_gap <= size)
        return false;
    sampler.quick_gap += ~size;
    return true;
}

ALWAYS_INLINE bool sampled_heap_skips_free(uintptr_t block)
{
    return sampled_heap.quick && !sampled_blocks_may_hold(sampled_heap.quick, block);
}

void sampled_heap_consider(struct caller caller, uintptr_t block, size_t size);

/* Call after an allocation that did not take the quick way. */
ALWAYS_INLINE void sampled_heap_allocated(struct caller caller, uintptr_t block, size_t size)
{
    if (sampler.slow_gap > size)
        sampler.slow_gap += ~size;
    else
        sampled_heap_consider(caller, block, size);
}

/* Returns whether the block was a sampled one, and if so has sent the event. */
bool sampled_heap_give_up(struct caller caller, enum wire_kind kind, uintptr_t block);

/* After a WIRE_MOVE_BEGIN that failed. */
void sampled_heap_take_back(struct caller caller, uintptr_t block);
