#include "agent/heap/heap_hooks.h"

#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/heap/early_blocks.h"
#include "agent/heap/tracking.h"

/* Hooks take and pass on three words, which covers every standard function: on the supported
 * processors they all travel in registers, where spare ones do no harm. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c
#define REAL(hook) ((uintptr_t(*)(PARAMETERS))heap_hooks[hook].real)
#define OF_ONE(function) ((uintptr_t(*)(uintptr_t))(function))
#define REAL_OF_ONE(hook) OF_ONE(heap_hooks[hook].real)
#define CALL_REAL(name) REAL(HOOK_standard_##name)(a, b, c)

/* A malloc in the executable may come here by any way, such as a table of functions. Its handlers
 * call that malloc and not this one, so the flag alone can tell. */
ALWAYS_INLINE bool is_passed_on(void)
{
    return UNLIKELY(allocator.is_behind_patch) && self.in_allocator;
}

// clang-format off
#define DEFINE_FULL(name, body) \
    static NOINLINE uintptr_t standard_##name##_hook(PARAMETERS) \
    { \
        if (is_passed_on()) \
            return CALL_REAL(name); \
        body; \
    }
#define FULL_ALLOCATE(name, size) DEFINE_FULL(name, TRACK_ALLOCATE(CALL_REAL(name), size))
#define FULL_STORE(name, size) DEFINE_FULL(name, TRACK_STORE(CALL_REAL(name), a, size))
#define FULL_MOVE(name, size) DEFINE_FULL(name, TRACK_MOVE(CALL_REAL(name), a, size, false))
#define FULL_FREE(name) DEFINE_FULL(name, TRACK_FREE(CALL_REAL(name), a))
STANDARD_ENTRY_POINTS(FULL_ALLOCATE, FULL_STORE, FULL_MOVE, FULL_FREE)
// clang-format on

/* The direct hooks, for an exact heap on glibc. These three are nearly all of a program's calls, so
 * they have the usual case in line. glibc never calls back into a hook, so they set no flag. */
static NOINLINE uintptr_t direct_malloc_hook(size_t size)
{
    uintptr_t block = REAL_OF_ONE(HOOK_standard_malloc)(size);
    GIVE_WAY_IF(!block, size, block = REAL_OF_ONE(HOOK_standard_malloc)(size));
    return LIKELY(block) ? report_allocation_quickly(CALLER(), block, size) : 0;
}

static NOINLINE uintptr_t direct_new_hook(size_t size)
{
    uintptr_t block = REAL_OF_ONE(HOOK_standard_malloc)(size ? size : 1);
    GIVE_WAY_IF(!block, size, block = REAL_OF_ONE(HOOK_standard_malloc)(size));
    if (UNLIKELY(!block))
        return REAL_OF_ONE(HOOK_RUNTIME_NEW)(size);
    return report_allocation_quickly(CALLER(), block, size);
}

/* At least the size that was asked for. glibc's free reads the same word first. With memory tagging
 * the word has another tag than the block. */
ALWAYS_INLINE uint64_t chunk_bytes(uintptr_t block)
{
    return UNWIND_HAS_LINK_REGISTER && block >> 56 ? STAMPER_ANY_BYTES
                                                   : ((const size_t *)block)[-1];
}

static NOINLINE uintptr_t report_loaders_free(struct caller caller, uintptr_t block)
{
    modules_notice_free(caller, block);
    return report_free(caller, block);
}

static NOINLINE uintptr_t direct_free_hook(uintptr_t block)
{
    if (UNLIKELY(range_holds(loader_code, RETURN_ADDRESS())) && block)
        block = report_loaders_free(CALLER(), block);
    else if (LIKELY(block))
        block = report_free_quickly(CALLER(), block, chunk_bytes(block));
    return REAL_OF_ONE(HOOK_standard_free)(block);
}

// clang-format off

/* Where a call goes that does not take the quick way. */
#define FULL_ROW(name, ...) [HOOK_standard_##name] = standard_##name##_hook,
static void *full_hooks[HOOK_RUNTIME_NEW + 1] = {
    STANDARD_ENTRY_POINTS(FULL_ROW, FULL_ROW, FULL_ROW, FULL_ROW)
};
#define FULL(hook) ((uintptr_t(*)(PARAMETERS))full_hooks[hook])

/* Where an allocation goes that its thread's gap lets pass. In the first sampled run that is the
 * real function. Afterwards a gap may be left over from an earlier run, and no thread can clear
 * another's, so these check it first. */
static void *shortcuts[HOOK_RUNTIME_NEW + 1];
#define SHORTCUT(hook) ((uintptr_t(*)(PARAMETERS))shortcuts[hook])

/* Until the agent has started, a call is only noted, with the block that it frees and the one that
 * it obtains. The caller may be ahead of the loader, so nothing comes before agent_start. */
#define DEFINE_EARLY(name, freed, obtained, size) \
    static NOINLINE uintptr_t early_##name(PARAMETERS) \
    { \
        agent_start(); \
        if (agent_started) \
            return FULL(HOOK_standard_##name)(a, b, c); \
        uintptr_t result = CALL_REAL(name); \
        early_blocks_note(CALLER(), freed, obtained, size); \
        return result; \
    }
#define EARLY_ALLOCATE(name, size) DEFINE_EARLY(name, 0, result, size)
#define EARLY_STORE(name, size) DEFINE_EARLY(name, 0, (int)result ? 0 : *(uintptr_t *)a, size)
#define EARLY_MOVE(name, size) DEFINE_EARLY(name, result || !(size) ? a : 0, result, size)
#define EARLY_FREE(name) DEFINE_EARLY(name, a, 0, 0)
STANDARD_ENTRY_POINTS(EARLY_ALLOCATE, EARLY_STORE, EARLY_MOVE, EARLY_FREE)

/* Whether every call takes the full way. False until the agent has started. */
static bool is_quick_way_closed;

/* What the agent exports, with the quick way of a sampled heap. These have no frame: they jump on,
 * as the agent is always optimised, so the full hook still finds the program as its caller. */
#define DEFINE_QUICK(name, may_skip, SKIP) \
    static uintptr_t quick_##name(PARAMETERS) \
    { \
        if (is_quick_way_closed) \
            return FULL(HOOK_standard_##name)(a, b, c); \
        if (UNLIKELY(!agent_started)) \
            return early_##name(a, b, c); \
        if (LIKELY(may_skip)) \
            return SKIP(HOOK_standard_##name)(a, b, c); \
        return FULL(HOOK_standard_##name)(a, b, c); \
    }
#define QUICK_ALLOCATE(name, size) DEFINE_QUICK(name, sampled_heap_skips_allocation(size), SHORTCUT)
#define QUICK_MOVE(name, size) \
    DEFINE_QUICK(name, sampled_heap_skips_free(a) && sampled_heap_skips_allocation(size), SHORTCUT)
#define QUICK_FREE(name) DEFINE_QUICK(name, sampled_heap_skips_free(a), REAL)
STANDARD_ENTRY_POINTS(QUICK_ALLOCATE, QUICK_ALLOCATE, QUICK_MOVE, QUICK_FREE)

#define CHECKED(name, ...) \
    static uintptr_t checked_##name(PARAMETERS) \
    { \
        if (LIKELY(sampled_heap_gap_is_current())) \
            return CALL_REAL(name); \
        return FULL(HOOK_standard_##name)(a, b, c); \
    }
STANDARD_ENTRY_POINTS(CHECKED, CHECKED, CHECKED, IGNORE)

#define EXPORT_AS(name, ...) \
    EXPORT uintptr_t exported_##name(PARAMETERS) __asm__(#name) \
        __attribute__((alias("quick_" #name)));
STANDARD_ENTRY_POINTS(EXPORT_AS, EXPORT_AS, EXPORT_AS, EXPORT_AS)
// clang-format on

/* The runtime's operator new is malloc in a loop, but it rounds the size and adds a frame. So make
 * the first try here, and leave failures, with their handlers and exceptions, to the real one. */
static NOINLINE uintptr_t runtime_new_hook(PARAMETERS)
{
    self.in_allocator = true;
    uintptr_t block = REAL(HOOK_standard_malloc)(a ? a : 1, 0, 0);
    GIVE_WAY_IF(!block, a, block = REAL(HOOK_standard_malloc)(a, 0, 0));
    block = leave_allocator(without_link(block, a), a);
    return block ? block : REAL(HOOK_RUNTIME_NEW)(a, b, c);
}

static uintptr_t quick_new(PARAMETERS)
{
    if (is_quick_way_closed || !sampled_heap_skips_allocation(a))
        return FULL(HOOK_RUNTIME_NEW)(a, b, c);
    uintptr_t block = OF_ONE(shortcuts[HOOK_RUNTIME_NEW])(a ? a : 1);
    return block ? block : OF_ONE(full_hooks[HOOK_RUNTIME_NEW])(a);
}

static uintptr_t checked_new(size_t size)
{
    return sampled_heap_gap_is_current() ? REAL_OF_ONE(HOOK_standard_malloc)(size) : 0;
}

/* Where the runtime's malloc may be another, its operator new has to call that. Its own calls may
 * also be counted. */
static bool may_skip_runtime(void)
{
    return process.heap_mode && !rewritten_slots_may_be_in_use() &&
           !connection.control->counts_calls;
}

static uintptr_t runtime_aligned_new_hook(PARAMETERS)
{
    if (!may_skip_runtime())
        return REAL(HOOK_RUNTIME_ALIGNED_NEW)(a, b, c);
    uintptr_t block = 0, rounded = ((a ? a : 1) + b - 1) & -b;
    self.in_allocator = true;
    if (b >= sizeof(void *) && !(b & (b - 1)) && rounded >= a)
        block = REAL(HOOK_standard_aligned_alloc)(b, rounded, 0);
    block = leave_allocator(without_link(block, a), a);
    return block ? block : REAL(HOOK_RUNTIME_ALIGNED_NEW)(a, b, c);
}

// clang-format off
#define STANDARD_ROW(name, ...) [HOOK_standard_##name] = {#name, quick_##name, NULL},

struct redirection heap_hooks[HOOK_COUNT] = {
    STANDARD_ENTRY_POINTS(STANDARD_ROW, STANDARD_ROW, STANDARD_ROW, STANDARD_ROW)
    [HOOK_RUNTIME_NEW] = {"_Znwm", quick_new, NULL},
    [HOOK_RUNTIME_ALIGNED_NEW] = {"_ZnwmSt11align_val_t", runtime_aligned_new_hook, NULL},
};
// clang-format on

void heap_hooks_choose(void)
{
    bool has_only_glibc = !libraries.has_other_allocator && !rewritten_slots_may_be_in_use();
    bool is_direct = process.heap_mode == HEAP_EXACT && has_only_glibc && !scan_wait.paces;
    void *new_hook = is_direct ? (void *)direct_new_hook : (void *)runtime_new_hook;
    full_hooks[HOOK_RUNTIME_NEW] =
        may_skip_runtime() ? new_hook : heap_hooks[HOOK_RUNTIME_NEW].real;
    full_hooks[HOOK_standard_malloc] =
        is_direct ? (void *)direct_malloc_hook : (void *)standard_malloc_hook;
    full_hooks[HOOK_standard_free] =
        is_direct ? (void *)direct_free_hook : (void *)standard_free_hook;
    allocator.leaves_links =
        process.heap_mode == HEAP_EXACT && !libraries.has_named_allocator &&
        (libraries.has_linking_allocator || allocator_is_linking(allocator.name));
    sampled_heap.quick =
        sampled_heap.run && has_only_glibc && may_skip_runtime() ? sampled_heap.blocks : NULL;
    is_quick_way_closed = !sampled_heap.quick;
}

static void set_mode(enum heap_mode mode)
{
    bool is_first = sampled_heap.run == 1;
#define CHOOSE(name, ...)             \
    shortcuts[HOOK_standard_##name] = \
        is_first ? heap_hooks[HOOK_standard_##name].real : (void *)checked_##name;
    STANDARD_ENTRY_POINTS(CHOOSE, CHOOSE, CHOOSE, IGNORE)
    shortcuts[HOOK_RUNTIME_NEW] =
        is_first ? heap_hooks[HOOK_standard_malloc].real : (void *)checked_new;

    scan_wait_set_mode(mode == HEAP_EXACT ? connection.control->scans : SCAN_NEVER);
    process.heap_mode = mode;
    process_advance_generation();
    heap_hooks_choose();
}

void heap_hooks_start(void)
{
    if (!sampled_heap_start())
        return;
    set_mode(sampled_heap.run ? HEAP_SAMPLED : HEAP_EXACT);
    struct thread *thread = thread_enter(CALLER());
    process.unseen |= allocator.is_in_executable << WIRE_UNSEEN_OWN_MALLOC |
                      allocator.is_unhooked << WIRE_UNSEEN_UNHOOKED;
    if (thread) {
        announce_unseen(thread);
        thread_leave(thread);
    }
}

void heap_hooks_stop(void)
{
    sampled_heap_stop();
    set_mode(HEAP_OFF);
}

void heap_hooks_continue_in_child(void)
{
    sampler = (struct sampler){0}; /* or all children would have their first sample at one byte */
    if (process.heap_mode && !process.image->is_recording && !process.is_sandboxed)
        heap_hooks_stop();
}
