#include "agent/heap_hooks.h"

#include "agent/allocator.h"
#include "agent/late.h"
#include "agent/modules.h"
#include "agent/report.h"
#include "agent/sampled_heap.h"

#include <string.h>
#include <sys/single_threaded.h>

/* Hooks take and pass on five words, which covers every entry point: on the supported processors
 * they all travel in registers, where spare ones do no harm. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define REAL(hook) ((uintptr_t(*)(PARAMETERS))heap_hooks[hook].real)
#define REAL_OF_ONE(hook) ((uintptr_t(*)(uintptr_t))heap_hooks[hook].real)
#define TEXT_SIZE (strlen((const char *)block) + 1)

static inline size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* False if the heap is not recorded, or the allocator is calling itself, in a call that an outer
 * hook reports. The flag alone cannot tell, as an exception or a longjmp may have left it set and a
 * new_handler runs under it.
 */
ALWAYS_INLINE bool enter_allocator(void)
{
    if (!heap_is_recorded())
        return false;
    if (UNLIKELY(self.in_allocator) && allocator_holds_code(RETURN_ADDRESS()))
        return false;
    self.in_allocator = true;
    return true;
}

ALWAYS_INLINE void note_allocation(uintptr_t block, size_t size)
{
    if (sampled_heap.blocks)
        sampled_heap_allocated(CALLER(), block, size);
    else
        report_allocation(CALLER(), block, size);
}

/* The address must not be 0. */
ALWAYS_INLINE void note_free(uintptr_t block)
{
    if (!sampled_heap.blocks)
        report_event(CALLER(), WIRE_FREE, block);
    else if (sampled_blocks_may_hold(sampled_heap.blocks, block))
        sampled_heap_give_up(CALLER(), WIRE_FREE_SAMPLED, block);
}

ALWAYS_INLINE void leave_allocator(uintptr_t block, size_t size)
{
    self.in_allocator = false;
    if (LIKELY(block))
        note_allocation(block, size);
}

/* Samples need to know of unloads too. */
ALWAYS_INLINE void watch_loader(uintptr_t block)
{
    if (UNLIKELY(range_holds(loader_code, RETURN_ADDRESS())) && block)
        modules_notice_free(CALLER(), block);
}

/* With one thread, nobody can be given the old address before the move has been reported. */
ALWAYS_INLINE bool before_move(uintptr_t old)
{
    if (old && sampled_heap.blocks)
        return sampled_blocks_may_hold(sampled_heap.blocks, old) &&
               sampled_heap_give_up(CALLER(), WIRE_MOVE_BEGIN, old);
    if (!old || __libc_single_threaded)
        return false;
    report_event(CALLER(), WIRE_MOVE_BEGIN, old);
    return true;
}

ALWAYS_INLINE void after_move(uintptr_t old, bool announced, bool freed, uintptr_t block)
{
    if (!old || (sampled_heap.blocks && !announced))
        return;
    if (sampled_heap.blocks && !freed)
        sampled_heap_take_back(CALLER(), old);
    else if (block && !sampled_heap.blocks && !process.image->pauses)
        report_event(CALLER(), announced ? WIRE_MOVE_REPLACE : WIRE_REPLACE, old);
    else if (announced)
        report_event(CALLER(), freed ? WIRE_MOVE_END : WIRE_MOVE_FAILED, old);
    else if (freed)
        report_event(CALLER(), WIRE_FREE, old);
}

#define DEFINE_ALLOCATE(id, size)                         \
    static NOINLINE uintptr_t id##_hook(PARAMETERS)       \
    {                                                     \
        if (!enter_allocator())                           \
            return REAL(HOOK_##id)(a, b, c, d, e);        \
        uintptr_t block = REAL(HOOK_##id)(a, b, c, d, e); \
        leave_allocator(block, block ? (size) : 0);       \
        return block;                                     \
    }

#define DEFINE_STORE(id, size)                                   \
    static NOINLINE uintptr_t id##_hook(PARAMETERS)              \
    {                                                            \
        if (!enter_allocator())                                  \
            return REAL(HOOK_##id)(a, b, c, d, e);               \
        uintptr_t error = REAL(HOOK_##id)(a, b, c, d, e);        \
        leave_allocator((int)error ? 0 : *(uintptr_t *)a, size); \
        return error;                                            \
    }

#define DEFINE_MOVE(id, old, size, failure_frees)                              \
    static NOINLINE uintptr_t id##_hook(PARAMETERS)                            \
    {                                                                          \
        if (!enter_allocator())                                                \
            return REAL(HOOK_##id)(a, b, c, d, e);                             \
        size_t asked = size;                                                   \
        bool announced = before_move(old);                                     \
        uintptr_t block = REAL(HOOK_##id)(a, b, c, d, e);                      \
        after_move(old, announced, block || !asked || (failure_frees), block); \
        leave_allocator(block, asked);                                         \
        return block;                                                          \
    }

#define DEFINE_FREE(id)                             \
    static NOINLINE uintptr_t id##_hook(PARAMETERS) \
    {                                               \
        watch_loader(a);                            \
        if (!enter_allocator())                     \
            return REAL(HOOK_##id)(a, b, c, d, e);  \
        if (a)                                      \
            note_free(a);                           \
        REAL(HOOK_##id)(a, b, c, d, e);             \
        self.in_allocator = false;                  \
        return 0;                                   \
    }

// clang-format off
#define STANDARD_ALLOCATE(name, ...) DEFINE_ALLOCATE(standard_##name, __VA_ARGS__)
#define STANDARD_STORE(name, ...) DEFINE_STORE(standard_##name, __VA_ARGS__)
#define STANDARD_MOVE(name, ...) DEFINE_MOVE(standard_##name, __VA_ARGS__)
#define STANDARD_FREE(name) DEFINE_FREE(standard_##name)
STANDARD_ENTRY_POINTS(STANDARD_ALLOCATE, STANDARD_STORE, STANDARD_MOVE, STANDARD_FREE)

#define GLIBC_ALLOCATE(name, ...) DEFINE_ALLOCATE(glibc_##name, __VA_ARGS__)
#define GLIBC_STORE(name, ...) DEFINE_STORE(glibc_##name, __VA_ARGS__)
#define GLIBC_MOVE(name, ...) DEFINE_MOVE(glibc_##name, __VA_ARGS__)
#define GLIBC_FREE(name) DEFINE_FREE(glibc_##name)
GLIBC_ENTRY_POINTS(GLIBC_ALLOCATE, GLIBC_STORE, GLIBC_MOVE, GLIBC_FREE)

#define FURTHER_ALLOCATE(name, ...) DEFINE_ALLOCATE(further_##name, __VA_ARGS__)
#define FURTHER_STORE(name, ...) DEFINE_STORE(further_##name, __VA_ARGS__)
#define FURTHER_MOVE(name, ...) DEFINE_MOVE(further_##name, __VA_ARGS__)
#define FURTHER_FREE(name) DEFINE_FREE(further_##name)
FURTHER_ENTRY_POINTS(FURTHER_ALLOCATE, FURTHER_STORE, FURTHER_MOVE, FURTHER_FREE)

// clang-format on

/* The direct hooks. These three are nearly all of a program's calls, so they have the usual case in
 * line, and they need not mark that the allocator is at work. */
static NOINLINE uintptr_t direct_malloc_hook(size_t size)
{
    uintptr_t block = REAL_OF_ONE(HOOK_standard_malloc)(size);
    if (LIKELY(block))
        report_allocation_quickly(CALLER(), block, size);
    return block;
}

static NOINLINE uintptr_t direct_new_hook(size_t size)
{
    uintptr_t block = REAL_OF_ONE(HOOK_standard_malloc)(size ? size : 1);
    if (UNLIKELY(!block))
        return REAL_OF_ONE(HOOK_RUNTIME_NEW)(size);
    report_allocation_quickly(CALLER(), block, size);
    return block;
}

static NOINLINE uintptr_t direct_free_hook(uintptr_t block)
{
    watch_loader(block);
    if (LIKELY(block) && UNLIKELY(!report_free_quickly(CALLER(), block)))
        report_event(CALLER(), WIRE_FREE, block);
    return REAL_OF_ONE(HOOK_standard_free)(block);
}

static uintptr_t runtime_new_hook(PARAMETERS);

// clang-format off

/* Where a call goes that does not take the quick way. */
#define FULL_ROW(name, ...) [HOOK_standard_##name] = standard_##name##_hook,
static void *full_hooks[HOOK_RUNTIME_NEW + 1] = {
    STANDARD_ENTRY_POINTS(FULL_ROW, FULL_ROW, FULL_ROW, FULL_ROW)
    [HOOK_RUNTIME_NEW] = runtime_new_hook,
};
#define FULL(hook) ((uintptr_t(*)(PARAMETERS))full_hooks[hook])

void heap_hooks_go_direct(void)
{
    full_hooks[HOOK_standard_malloc] = direct_malloc_hook;
    full_hooks[HOOK_standard_free] = direct_free_hook;
    full_hooks[HOOK_RUNTIME_NEW] = direct_new_hook;
}

/* The quick way of a sampled heap. These have no frame: they jump on, as the agent is always
 * optimised, so the full hook still finds the program as its caller. */
#define DEFINE_QUICK(name, may_skip) \
    static uintptr_t quick_##name(PARAMETERS) \
    { \
        if (LIKELY(may_skip)) \
            return REAL(HOOK_standard_##name)(a, b, c, d, e); \
        return FULL(HOOK_standard_##name)(a, b, c, d, e); \
    }
#define QUICK_ALLOCATE(name, size) DEFINE_QUICK(name, sampled_heap_skips_allocation(size))
#define QUICK_MOVE(name, old, size, ...) \
    DEFINE_QUICK(name, sampled_heap_skips_free(old) && sampled_heap_skips_allocation(size))
#define QUICK_FREE(name) DEFINE_QUICK(name, sampled_heap_skips_free(a))
STANDARD_ENTRY_POINTS(QUICK_ALLOCATE, QUICK_ALLOCATE, QUICK_MOVE, QUICK_FREE)

#define EXPORT_AS(name, ...) \
    EXPORT uintptr_t exported_##name(PARAMETERS) __asm__(#name) \
        __attribute__((alias("quick_" #name)));
STANDARD_ENTRY_POINTS(EXPORT_AS, EXPORT_AS, EXPORT_AS, EXPORT_AS)
// clang-format on

/* The hooks below are put in place only for the heap, but stay when its recording has ended. */
ALWAYS_INLINE bool is_left_over(void)
{
    return JOINS_LATE && !process.records_heap;
}

/* The runtime's operator new is malloc in a loop, but it rounds the size and adds a frame. So make
 * the first try here, and leave failures, with their handlers and exceptions, to the real one. */
static NOINLINE uintptr_t runtime_new_hook(PARAMETERS)
{
    if (is_left_over())
        return REAL(HOOK_RUNTIME_NEW)(a, b, c, d, e);
    self.in_allocator = true;
    uintptr_t block = REAL(HOOK_standard_malloc)(a ? a : 1, 0, 0, 0, 0);
    leave_allocator(block, a);
    return block ? block : REAL(HOOK_RUNTIME_NEW)(a, b, c, d, e);
}

static uintptr_t quick_new(PARAMETERS)
{
    if (!sampled_heap_skips_allocation(a))
        return FULL(HOOK_RUNTIME_NEW)(a, b, c, d, e);
    uintptr_t block = REAL_OF_ONE(HOOK_standard_malloc)(a ? a : 1);
    return block ? block : REAL_OF_ONE(HOOK_RUNTIME_NEW)(a);
}

static uintptr_t runtime_aligned_new_hook(PARAMETERS)
{
    if (is_left_over())
        return REAL(HOOK_RUNTIME_ALIGNED_NEW)(a, b, c, d, e);
    uintptr_t block = 0, rounded = ((a ? a : 1) + b - 1) & -b;
    self.in_allocator = true;
    if (b >= sizeof(void *) && !(b & (b - 1)) && rounded >= a)
        block = REAL(HOOK_standard_aligned_alloc)(b, rounded, 0, 0, 0);
    leave_allocator(block, a);
    return block ? block : REAL(HOOK_RUNTIME_ALIGNED_NEW)(a, b, c, d, e);
}

/* xallocx(block, size, extra, flags) resizes in place and returns the size reached. */
static uintptr_t xallocx_hook(PARAMETERS)
{
    uintptr_t reached = REAL(HOOK_XALLOCX)(a, b, c, d, e);
    if (reached >= b && !is_left_over()) {
        note_free(a);
        note_allocation(a, reached - b < c ? reached : b + c);
    }
    return reached;
}

static uintptr_t mi_heap_destroy_hook(PARAMETERS)
{
    report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_BULK_FREE);
    return REAL(HOOK_MI_HEAP_DESTROY)(a, b, c, d, e);
}

// clang-format off
#define STANDARD_ROW(name, ...) [HOOK_standard_##name] = {#name, quick_##name, NULL},
#define GLIBC_ROW(name, ...) [HOOK_glibc_##name] = {#name, glibc_##name##_hook, NULL},
#define FURTHER_ROW(name, ...) [HOOK_further_##name] = {#name, further_##name##_hook, NULL},

struct redirection heap_hooks[HOOK_COUNT] = {
    STANDARD_ENTRY_POINTS(STANDARD_ROW, STANDARD_ROW, STANDARD_ROW, STANDARD_ROW)
    GLIBC_ENTRY_POINTS(GLIBC_ROW, GLIBC_ROW, GLIBC_ROW, GLIBC_ROW)
    [HOOK_RUNTIME_NEW] = {"_Znwm", quick_new, NULL},
    [HOOK_RUNTIME_ALIGNED_NEW] = {"_ZnwmSt11align_val_t", runtime_aligned_new_hook, NULL},
    [HOOK_XALLOCX] = {"xallocx", xallocx_hook, NULL},
    [HOOK_MI_HEAP_DESTROY] = {"mi_heap_destroy", mi_heap_destroy_hook, NULL},
    FURTHER_ENTRY_POINTS(FURTHER_ROW, FURTHER_ROW, FURTHER_ROW, FURTHER_ROW)
};
// clang-format on
