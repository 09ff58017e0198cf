/* --heap sampled: which blocks are reported (wire/poisson.h). Nothing here waits for the recorder.
 *
 * With glibc's allocator, which never calls back into a hook, a block that is not sampled takes the
 * quick way: a test, and a jump to the real function. With another, the hook has to see the call
 * return, so that what the allocator asks of itself is not given a second chance. */
#pragma once

#include "agent/core/thread.h"
#include "agent/heap/sampled_blocks.h"

extern HIDDEN struct sampled_heap {
    uint32_t run;                  /* counts the recordings with a sampled heap; 0 outside one */
    struct sampled_blocks *blocks; /* mapped for good by the first; empty again after a fork */
    _Atomic(struct sampled_blocks *) quick; /* the same while the quick way is open; or NULL */
    uint64_t mean_gap, seed;
    _Atomic uint64_t threads;
} sampled_heap;

extern HIDDEN _Thread_local struct sampler {
    /* Their sum is the bytes before the next sample. The first is 0 if the quick way is closed. */
    uint64_t quick_gap, slow_gap;
    uint32_t run; /* that the gap was drawn for; 0 before the first */
    uint64_t random;
    uintptr_t latest_block; /* that was sampled, and the gap right after it */
    uint64_t latest_gap;
} sampler;

/* Begins a run if the recorder wants a sampled heap. False if it does and there is no memory. */
bool sampled_heap_start(void);
void sampled_heap_stop(void);

ALWAYS_INLINE bool sampled_heap_gap_is_current(void)
{
    return sampler.run == sampled_heap.run;
}

ALWAYS_INLINE bool sampled_heap_skips_allocation(size_t size)
{
    if (sampler.quick_gap <= size)
        return false;
    sampler.quick_gap += ~size;
    return true;
}

ALWAYS_INLINE bool sampled_heap_skips_free(uintptr_t block)
{
    struct sampled_blocks *quick = atomic_load_explicit(&sampled_heap.quick, memory_order_relaxed);
    return quick && !sampled_blocks_may_hold(quick, block);
}

void sampled_heap_consider(struct caller caller, uintptr_t block, size_t size);

/* Call after an allocation that did not take the quick way. */
ALWAYS_INLINE void sampled_heap_allocated(struct caller caller, uintptr_t block, size_t size)
{
    if (sampler.slow_gap > size && sampled_heap_gap_is_current())
        sampler.slow_gap += ~size;
    else
        sampled_heap_consider(caller, block, size);
}

/* Returns whether the block was a sampled one, and if so has sent the event. */
bool sampled_heap_give_up(struct caller caller, enum wire_kind kind, uintptr_t block);

/* In place of a WIRE_FREE_WITHIN. */
void sampled_heap_give_up_within(struct caller caller, uintptr_t start, size_t size);

/* After a WIRE_MOVE_BEGIN that failed. */
void sampled_heap_take_back(struct caller caller, uintptr_t block);
