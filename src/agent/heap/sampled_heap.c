#include "agent/heap/sampled_heap.h"

#include "agent/common/fork_wipe.h"
#include "agent/common/memory.h"
#include "agent/core/connection.h"
#include "agent/core/headroom.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "wire/poisson.h"

struct sampled_heap sampled_heap;
_Thread_local struct sampler sampler;

/* The free of its link_map must take the full way, which notices the unload. */
static void watch_module(const struct link_map *module)
{
    sampled_blocks_watch(sampled_heap.blocks, (uintptr_t)module);
}

bool sampled_heap_start(void)
{
    static uint32_t runs;
    uint64_t mean_gap = connection.control->sample_bytes;
    if (!mean_gap)
        return true;
    struct sampled_blocks *blocks = runs ? sampled_heap.blocks : memory_map_sparse(sizeof *blocks);
    if (!blocks || !fork_wipe_add(blocks, sizeof *blocks)) {
        connection_lose_event(views_explain(blocks ? EPERM : ENOMEM));
        return false;
    }
    sampled_heap.mean_gap = mean_gap;
    sampled_heap.seed = connection.control->sample_seed;
    sampled_heap.blocks = blocks;
    modules_watch(watch_module);
    __atomic_store_n(&sampled_heap.run, ++runs, __ATOMIC_RELEASE);
    return true;
}

void sampled_heap_stop(void)
{
    if (!sampled_heap.run)
        return;
    sampled_heap.quick = NULL;
    sampled_heap.run = 0;
    SYSTEM_CALL(SYS_madvise, sampled_heap.blocks, sizeof *sampled_heap.blocks, MADV_DONTNEED);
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
    bool is_wanted = thread->heap_mode == HEAP_SAMPLED;
    bool is_crowded = thread->writer.control->crowded_image == process.identity.image_id;
    if (is_wanted && !is_crowded && sampled_blocks_add(sampled_heap.blocks, block))
        report_entered_call(thread, caller, WIRE_ALLOCATE_SAMPLED, block, size);
    else if (is_wanted)
        connection.control->lost_events++;
    thread_leave(thread);
}

void sampled_heap_consider(struct caller caller, uintptr_t block, size_t size)
{
    uint32_t run = __atomic_load_n(&sampled_heap.run, __ATOMIC_ACQUIRE);
    if (!run)
        return;
    uint64_t gap = gap_left();
    if (sampler.run != run) {
        uint64_t state = sampled_heap.seed + (++sampled_heap.threads << 40);
        sampler = (struct sampler){.run = run, .random = poisson_random(&state) | 1};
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
    sampler.quick_gap = sampled_heap.quick ? gap : 0;
    sampler.slow_gap = gap - sampler.quick_gap;
}

bool sampled_heap_give_up(struct caller caller, enum wire_kind kind, uintptr_t block)
{
    if (!sampled_blocks_remove(sampled_heap.blocks, block))
        return false;
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return true;
    /* The run may have ended meanwhile, and only a sampled recording takes these events. */
    if (thread->writer.never_waits) {
        /* This thread may free what others allocate. They must stop before its ring is full. */
        if (!headroom_is_in_ring(&thread->writer, HEADROOM_TO_ADD))
            thread->writer.control->crowded_image = process.identity.image_id;
        if (block == sampler.latest_block && gap_left() == sampler.latest_gap)
            send_event(thread, WIRE_TEMPORARY, block);
        send_event(thread, kind, block);
    }
    thread_leave(thread);
    return true;
}

void sampled_heap_give_up_within(struct caller caller, uintptr_t start, size_t size)
{
    for (uintptr_t at = start; at - start < size; at = wire_next_candidate(start, at)) {
        if (!sampled_blocks_may_hold(sampled_heap.blocks, at))
            at |= SAMPLED_FILTER_BYTES - 1;
        else if (sampled_heap_give_up(caller, WIRE_FREE_SAMPLED, at))
            return;
    }
}

void sampled_heap_take_back(struct caller caller, uintptr_t block)
{
    if (!sampled_blocks_add(sampled_heap.blocks, block))
        connection.control->lost_events++;
    report_event(caller, WIRE_MOVE_FAILED, block);
}
