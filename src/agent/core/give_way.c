#include "agent/core/give_way.h"

#include "agent/common/pause.h"
#include "agent/common/side_stack.h"
#include "agent/core/connection.h"

#include <sys/mman.h>

enum { PAUSES = 50, ALLOCATOR_SLACK_BYTES = 4 << 20 };

/* By the state's thread, or by another while that is not writing. They may meet here. */
static void shrink(void *state)
{
    struct thread *thread = state;
    while (atomic_exchange(&thread->is_shrinking, true))
        pause_briefly();
    uint8_t *buffer = ring_buffer(&thread->writer);
    if (ring_shrink(&thread->writer))
        views_unmap_buffer(buffer);
    thread->is_shrinking = false;
}

bool give_way_if_asked(struct thread *thread)
{
    if (!buffers.bans)
        return true;
    side_stack_run(shrink, thread);
    return !ring_buffer(&thread->writer);
}

/* The new generation sends every thread to give_way_if_asked before it writes again. One that has
 * just missed it has marked its state as used, without a fence; the first pause lets that show. */
static void shrink_all(void *unused)
{
    (void)unused;
    process_advance_generation();
    for (int i = 0; i < PAUSES && buffers.count; i++) {
        pause_briefly();
        for (struct thread *thread = process.image->threads; thread; thread = thread->next)
            for (struct thread *level = thread; level; level = level->inner)
                if (!level->user && ring_buffer(&level->writer))
                    shrink(level);
    }
}

/* Without access, since under mlockall the kernel would fill the pages. */
static bool could_map(size_t size)
{
    long address = SYSTEM_CALL(SYS_mmap, NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address >= 0)
        SYSTEM_CALL(SYS_munmap, address, size);
    return address >= 0;
}

/* A call may fail for many other reasons. Allocators ask the kernel for more than they are asked.
 */
static bool is_near_limit(size_t size)
{
    return !could_map(size + ALLOCATOR_SLACK_BYTES);
}

bool give_way_begin(size_t size)
{
    if (!thread_is_recording())
        return false;
    /* A buffer takes twice its size while it is being mapped. */
    size_t held =
        (size_t)buffers.count * 2 * WIRE_BUFFER_BYTES + views_spare_bytes(connection.views);
    bool is_limited = views_share_address_limit();
    if ((!held && !is_limited) || (size > held && !could_map(size - held)))
        return false;
    /* If there is room now, another thread may have made it since the call failed. */
    bool lacks_room = is_near_limit(size);
    if (!lacks_room && !is_limited)
        return false;
    buffers.bans++;
    views_drop_spares(connection.views);
    if (lacks_room && buffers.count)
        side_stack_run(shrink_all, NULL);
    return true;
}

void give_way_end(void)
{
    uint32_t bans = buffers.bans; /* a fork may have cleared them */
    while (bans && !atomic_compare_exchange_weak(&buffers.bans, &bans, bans - 1))
        ;
}
