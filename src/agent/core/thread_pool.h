/* Thread states are reused, rings and all, so their number follows the threads alive at one time.
 */
#pragma once

#include "agent/core/thread.h"

/* A state outside the pool. NULL, like the next, if there is no memory. */
struct thread *thread_pool_create(void);

/* A state that no thread uses, with no stack bounds. */
struct thread *thread_pool_take(void);

/* Lets the state be taken again once thread `tid` no longer exists, or at once if that is 0. */
void thread_pool_give(struct thread *thread, uint32_t tid);

/* Puts the forking thread's state into the child's pool, as taken. */
struct thread *thread_pool_inherit(struct thread *thread);

/* While nothing is recorded: makes the states that are not in use let go of their rings. Returns
 * whether that was all of them. */
bool thread_pool_drop_rings(void);
