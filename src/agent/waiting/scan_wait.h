/* The agent's part in a scan of the heap: it stands still at the right moments, and leaves its
 * thread's registers where the recorder finds them. */
#pragma once

#include "agent/core/connection.h"
#include "agent/core/thread.h"

extern HIDDEN struct scan_wait {
    enum scan_mode mode; /* SCAN_NEVER unless the heap is being recorded exactly */
    bool paces;          /* the mode is SCAN_FOR_HOLDERS */
} scan_wait;

void scan_wait_set_mode(enum scan_mode mode);

/* Call these around a wait for the recorder, with the thread entered. `caller` is the innermost
 * frame that can hold pointers of the program's. With `is_in_exit` it is libc's, which calls exit
 * handlers, and the frames of `exit` are left out too: they lie where main's locals were. */
void scan_wait_begin(struct thread *thread, struct caller caller, bool is_in_exit);
void scan_wait_end(void);

/* The recorder lags behind the program, and would miss a short peak. So it tells how many bytes may
 * be allocated before the heap can have outgrown its latest scan. Once those are used up, the next
 * call that could lower the heap waits for it. */
ALWAYS_INLINE void scan_wait_count_allocation(size_t size)
{
    if (UNLIKELY(scan_wait.paces))
        atomic_fetch_sub_explicit(&process.image->peak_allowance, (int64_t)size,
                                  memory_order_relaxed);
}

/* Both return the block, which is about to be freed and until then is still in use. */
uintptr_t scan_wait_for_peak(uintptr_t block);

ALWAYS_INLINE uintptr_t scan_wait_before_release(uintptr_t block)
{
    if (UNLIKELY(scan_wait.paces) &&
        atomic_load_explicit(&process.image->peak_allowance, memory_order_relaxed) < 0)
        return scan_wait_for_peak(block);
    return block;
}

void scan_wait_for_hold(void);

/* A scan cannot be made in the middle of a realloc, and a busy thread may be in one nearly always.
 */
ALWAYS_INLINE void scan_wait_begin_move(void)
{
    if (UNLIKELY(atomic_load_explicit(&connection.control->image_to_scan, memory_order_relaxed)))
        scan_wait_for_hold();
    self.is_moving = true;
}

ALWAYS_INLINE void scan_wait_end_move(void)
{
    self.is_moving = false;
}
