#include "agent/thread_pool.h"

#include "agent/memory.h"

#include <errno.h>

#define NO_THREAD UINT32_MAX

struct thread *thread_pool_create(void)
{
    struct thread *thread = memory_map_sparse(sizeof *thread);
    if (thread)
        thread->generation = THREAD_NOT_READY;
    return thread;
}

struct thread *thread_pool_inherit(struct thread *thread)
{
    thread->left_by = 0;
    thread->next = process.image->threads;
    while (!atomic_compare_exchange_weak(&process.image->threads, &thread->next, thread))
        ;
    return thread;
}

static bool has_ended(uint32_t tid)
{
    return tid == NO_THREAD || SYSTEM_CALL(SYS_tgkill, process.identity.pid, tid, 0) == -ESRCH;
}

struct thread *thread_pool_take(void)
{
    struct thread *thread = process.image->spare_threads ? process.image->threads : NULL;
    for (; thread; thread = thread->next) {
        uint32_t tid = thread->left_by;
        if (tid && has_ended(tid) && atomic_compare_exchange_strong(&thread->left_by, &tid, 0)) {
            process.image->spare_threads--;
            thread->own_stack = (struct range){0};
            return thread;
        }
    }
    thread = thread_pool_create();
    return thread ? thread_pool_inherit(thread) : NULL;
}

void thread_pool_give(struct thread *thread, uint32_t tid)
{
    process.image->spare_threads++;
    thread->left_by = tid ? tid : NO_THREAD;
}
