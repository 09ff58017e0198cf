#include "agent/sampled_heap.h"

#include "agent/allocator.h"
#include "agent/connection.h"
#include "agent/headroom.h"
#include "agent/memory.h"
#include "agent/report.h"
#include "wire/poisson.h"

struct sampled_heap sampled_heap;
_Thread_local struct sampler sampler;

/* Or the children of one parent would all have their first mark at the same byte. */
static void forget_gap(void)
{
    sampler = (struct sampler){0};
}

bool sampled_heap_start(void)
{
    uint64_t mean_gap = connection.control->sample_bytes;
    if (!mean_gap)
        return true;
    struct sampled_blocks *blocks = memory_map_sparse(sizeof *blocks);
    if (!blocks || !memory_wipe_on_fork(blocks, sizeof *blocks)) {
        connection_note_gap(WIRE_GAP_NO_RING);
        connection.control->lost_events++;
        return false;
    }
    sampled_heap.mean_gap = mean_gap;
    sampled_heap.seed = connection.control->sample_seed;
    sampled_heap.blocks = blocks;
    sampled_heap.quick = allocator_is_glibc() ? sampled_heap.blocks : NULL;
    pthread_atfork(NULL, NULL, forget_gap);
    return true;
}

static uint64_t gap_left(void)
{
    return sampler.quick_gap + sampler.slow_gap;
}

/* Every image starts from the same seed, so each draw takes in its id. */
static uint64_t draw_gap(void)
{
    sampler.random ^= process.identity.image_id << 32;
    return poisson_gap(&sampler.random, sampled_heap.mean_gap);
}

static void report_sample(struct caller caller, uintptr_t block, size_t size)
{
    struct thread *thread = headroom_enter(caller, HEADROOM_TO_ADD);
    if (!thread)
        return;
    if (sampled_blocks_add(sampled_heap.blocks, block))
        report_entered_call(thread, caller, WIRE_ALLOCATE_SAMPLED, block, size);
    else
        connection.control->lost_events++;
    thread_leave(thread);
}

void sampled_heap_consider(struct caller caller, uintptr_t block, size_t size)
{
    uint64_t gap = gap_left();
    if (!sampler.random) {
        uint64_t state = sampled_heap.seed + (++sampled_heap.threads << 40);
        sampler.random = poisson_random(&state) | 1;
        gap = draw_gap();
    }
    if (gap > size) {
        gap += ~size;
    } else {
        gap = sampler.latest_gap = draw_gap();
        sampler.latest_block = block;
        if (!process.image->pauses)
            report_sample(caller, block, size);
    }
    *(sampled_heap.quick ? &sampler.quick_gap : &sampler.slow_gap) = gap;
}

bool sampled_heap_give_up(struct caller caller, enum wire_kind kind, uintptr_t block)
{
    if (!sampled_blocks_remove(sampled_heap.blocks, block))
        return false;
    if (block == sampler.latest_block && gap_left() == sampler.latest_gap)
        report_event(caller, WIRE_TEMPORARY, block);
    report_event(caller, kind, block);
    return true;
}

void sampled_heap_take_back(struct caller caller, uintptr_t block)
{
    if (!sampled_blocks_add(sampled_heap.blocks, block))
        connection.control->lost_events++;
    report_event(caller, WIRE_MOVE_FAILED, block);
}
