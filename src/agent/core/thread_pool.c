#include "agent/core/thread_pool.h"

#include "agent/common/own_memory.h"
#include "agent/core/views.h"

#include <errno.h>

#define NO_THREAD UINT32_MAX

enum { FIRST_STACK_WORDS = 128 };

struct thread *thread_pool_create(void)
{
    struct thread *thread = own_memory_take(sizeof *thread + kept_stack_bytes(FIRST_STACK_WORDS));
    if (!thread)
        return NULL;
    thread->generation = THREAD_NOT_READY;
    kept_stack_move(&thread->stack, thread + 1, FIRST_STACK_WORDS);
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
            thread->depth_budget = (struct depth_budget){0};
            return thread;
        }
    }
    thread = thread_pool_create();
    return thread ? thread_pool_inherit(thread) : NULL;
}

void thread_pool_give(struct thread *thread, uint32_t tid)
{
    thread->roots.argument = 0;
    process.image->spare_threads++;
    thread->left_by = tid ? tid : NO_THREAD;
}

bool thread_pool_drop_rings(void)
{
    bool are_all_free = true;
    for (struct thread *thread = process.image->threads; thread; thread = thread->next) {
        for (struct thread *level = thread; level; level = level->inner) {
            if (level->user) {
                are_all_free = false;
                continue;
            }
            views_unmap_buffer(ring_buffer(&level->writer));
            level->writer.ring = NULL;
        }
    }
    return are_all_free;
}
