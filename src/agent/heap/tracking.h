/* The steps that every hook on an allocator takes. They are in line, as they read the hook's frame.
 */
#pragma once

#include "agent/core/give_way.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "agent/heap/allocator.h"
#include "agent/heap/libraries.h"
#include "agent/heap/rewritten_slots.h"
#include "agent/heap/sampled_heap.h"
#include "agent/waiting/scan_wait.h"

#include <errno.h>
#include <sys/single_threaded.h>

/* False if the heap is not recorded, or the allocator is calling itself, in a call that an outer
 * hook reports. The flag alone cannot tell, as an exception or a longjmp may have left it set and a
 * new_handler runs under it.
 */
ALWAYS_INLINE bool enter_allocator(void)
{
    if (UNLIKELY(!process.heap_mode))
        return false;
    if (UNLIKELY(self.in_allocator) && libraries_hold_code(RETURN_ADDRESS()))
        return false;
    if (UNLIKELY(rewritten_slots.checks_left))
        rewritten_slots_check();
    self.in_allocator = true;
    return true;
}

/* These return the block, so that no hook keeps its address in a register that a callee saves. */
ALWAYS_INLINE uintptr_t track_allocation(uintptr_t block, size_t size)
{
    scan_wait_count_allocation(size);
    if (!sampled_heap.run)
        return report_allocation(CALLER(), block, size);
    uintptr_t disguised = disguise(block);
    sampled_heap_allocated(CALLER(), block, size);
    return disguise(disguised);
}

/* The address must not be 0. */
ALWAYS_INLINE uintptr_t track_free(uintptr_t block)
{
    block = scan_wait_before_release(block);
    if (!sampled_heap.run)
        return report_free(CALLER(), block);
    if (sampled_blocks_may_hold(sampled_heap.blocks, block))
        sampled_heap_give_up(CALLER(), WIRE_FREE_SAMPLED, block);
    return block;
}

/* For a block that starts somewhere in the range, and may never have been reported. */
ALWAYS_INLINE void track_free_within(uintptr_t start, size_t size)
{
    if (sampled_heap.run)
        sampled_heap_give_up_within(CALLER(), start, size);
    else
        report_range(CALLER(), WIRE_FREE_WITHIN, start, size);
}

ALWAYS_INLINE uintptr_t leave_allocator(uintptr_t block, size_t size)
{
    self.in_allocator = false;
    return LIKELY(block) ? track_allocation(block, size) : 0;
}

/* Samples need to know of unloads too. */
ALWAYS_INLINE void watch_loader(uintptr_t block)
{
    if (UNLIKELY(range_holds(loader_code, RETURN_ADDRESS())) && block)
        modules_notice_free(CALLER(), block);
}

/* With one thread, nobody can be given the old address before the move has been reported. The first
 * libc does not know of a second one's threads. */
ALWAYS_INLINE bool before_move(uintptr_t old)
{
    if (old)
        scan_wait_before_release(old);
    scan_wait_begin_move();
    if (old && sampled_heap.run)
        return sampled_blocks_may_hold(sampled_heap.blocks, old) &&
               sampled_heap_give_up(CALLER(), WIRE_MOVE_BEGIN, old);
    if (!old || (__libc_single_threaded && !libraries.has_second_libc))
        return false;
    report_event(CALLER(), WIRE_MOVE_BEGIN, old);
    return true;
}

ALWAYS_INLINE void after_move(uintptr_t old, bool announced, bool freed, bool has_block)
{
    if (!old || (sampled_heap.run && !announced))
        return;
    if (sampled_heap.run && !freed)
        sampled_heap_take_back(CALLER(), old);
    else if (has_block && !sampled_heap.run && !process.image->pauses)
        report_event(CALLER(), announced ? WIRE_MOVE_REPLACE : WIRE_REPLACE, old);
    else if (announced)
        report_event(CALLER(), freed ? WIRE_MOVE_END : WIRE_MOVE_FAILED, old);
    else if (freed)
        report_event(CALLER(), WIRE_FREE, old);
}

/* tcmalloc and mimalloc leave the link of their free list in a block that they hand out. Until the
 * program writes over it, it would make the next block look reachable. They have written to every
 * block of this size, so no page is touched for the first time. */
ALWAYS_INLINE uintptr_t without_link(uintptr_t block, size_t size)
{
    enum { LARGEST_LINKED = 64 << 10 };
    if (allocator.leaves_links && block && size - sizeof block <= LARGEST_LINKED &&
        block % sizeof block == 0 && *(uintptr_t *)block)
        *(uintptr_t *)block = 0;
    return block;
}

/* The bodies of the hooks. `call` is that of the real function, and `block` its result, which
 * may be 0 where `size` uses it. */

#define TRACK_ALLOCATE(call, size) TRACK_ALLOCATE_FILLED(call, size, false)

#define TRACK_ALLOCATE_FILLED(call, size, is_filled) \
    if (!enter_allocator())                          \
        return call;                                 \
    uintptr_t block = call;                          \
    GIVE_WAY_IF(!block, size, block = call);         \
    return leave_allocator(is_filled ? block : without_link(block, size), size)

#define TRACK_STORE(call, place, size)                                                   \
    if (!enter_allocator())                                                              \
        return call;                                                                     \
    uintptr_t error = call;                                                              \
    GIVE_WAY_IF((int)error == ENOMEM, size, error = call);                               \
    leave_allocator((int)error ? 0 : without_link(*(uintptr_t *)(place), size), (size)); \
    return error

#define TRACK_MOVE(call, old, size, failure_frees)                              \
    if (!enter_allocator())                                                     \
        return call;                                                            \
    size_t asked = size;                                                        \
    bool announced = before_move(old);                                          \
    uintptr_t block = call;                                                     \
    GIVE_WAY_IF(!block && asked && !(failure_frees), asked, block = call);      \
    uintptr_t disguised = disguise((old) ? block : without_link(block, asked)); \
    after_move(old, announced, block || !asked || (failure_frees), block != 0); \
    block = leave_allocator(disguise(disguised), asked);                        \
    scan_wait_end_move();                                                       \
    return block

/* When a thread or the process ends, mimalloc frees what it allocated for itself inside a hook. */
#define TRACK_FREE(call, old)                                                      \
    watch_loader(old);                                                             \
    if (!enter_allocator())                                                        \
        return call;                                                               \
    if (UNLIKELY(range_holds(libraries.mimalloc_code, RETURN_ADDRESS())) && (old)) \
        track_free_within(old, 1);                                                 \
    else if (old)                                                                  \
        (old) = track_free(old);                                                   \
    call;                                                                          \
    self.in_allocator = false;                                                     \
    return 0
