#include "agent/heap/library_hooks.h"

#include "agent/common/text.h"
#include "agent/heap/tracking.h"
#include "base/text.h"

#include <string.h>

#define CALL_REAL thunk_of(thunk_bits)->real(a, b, c, d, e, f)

static inline size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// clang-format off
#define DEFINE_ALLOCATE(name, size) \
    uintptr_t name(THUNK_PARAMETERS) { TRACK_ALLOCATE_FILLED(CALL_REAL, size, name == allocate_text); }
#define DEFINE_MOVE(name, old, size, failure_frees) \
    uintptr_t name(THUNK_PARAMETERS) { TRACK_MOVE(CALL_REAL, old, size, failure_frees); }
LIBRARY_HOOKS(DEFINE_ALLOCATE, DEFINE_MOVE)
// clang-format on

/* The caller is told the size that it got, and may keep pointers in all of that. */
static struct two_words allocate_at_least_a(THUNK_PARAMETERS)
{
    typedef struct two_words allocator_function(THUNK_WORDS);
    allocator_function *real = FUNCTION_AS(allocator_function, thunk_of(thunk_bits)->real);
    if (!enter_allocator())
        return real(a, b, c, d, e, f);
    struct two_words got = real(a, b, c, d, e, f);
    GIVE_WAY_IF(!got.first, a, got = real(a, b, c, d, e, f));
    got.first = leave_allocator(without_link(got.first, got.second), got.second);
    return got;
}

uintptr_t store_c_in_a(THUNK_PARAMETERS)
{
    TRACK_STORE(CALL_REAL, a, c);
}

uintptr_t free_a(THUNK_PARAMETERS)
{
    TRACK_FREE(CALL_REAL, a);
}

uintptr_t allocators_own_work(THUNK_PARAMETERS)
{
    if (!enter_allocator())
        return CALL_REAL;
    uintptr_t result = CALL_REAL;
    self.in_allocator = false;
    return result;
}

/* These return a new block unless they are given a buffer. Some versions go through libc's malloc,
 * whose hook clears the flag: the calls that follow it have then been reported one by one. */
#define DEFINE_REALPATH(name, buffer)                                                  \
    uintptr_t name(THUNK_PARAMETERS)                                                   \
    {                                                                                  \
        if (!enter_allocator())                                                        \
            return CALL_REAL;                                                          \
        uintptr_t path = CALL_REAL, block = self.in_allocator && !(buffer) ? path : 0; \
        leave_allocator(block, block ? strlen((const char *)block) + 1 : 0);           \
        return path;                                                                   \
    }

DEFINE_REALPATH(mi_realpath_hook, b)
DEFINE_REALPATH(mi_heap_realpath_hook, c)

/* xallocx(block, size, extra, flags) resizes in place and returns the size reached. */
uintptr_t xallocx_hook(THUNK_PARAMETERS)
{
    uintptr_t reached = CALL_REAL;
    if (reached >= b && process.heap_mode) {
        scan_wait_before_release(a);
        scan_wait_begin_move();
        track_free(a);
        track_allocation(a, reached - b < c ? reached : b + c);
        scan_wait_end_move();
    }
    return reached;
}

static bool empties_arena(const char *command)
{
    if (!text_starts_with(command, "arena."))
        return false;
    const char *verb = command + strlen("arena.");
    while (*verb >= '0' && *verb <= '9')
        verb++;
    return strcmp(verb, ".reset") == 0 || strcmp(verb, ".destroy") == 0;
}

/* jemalloc has no way to list an arena's blocks. */
uintptr_t mallctl_hook(THUNK_PARAMETERS)
{
    uintptr_t error = CALL_REAL;
    if (!(int)error && process.heap_mode && empties_arena((const char *)a))
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_BULK_FREE);
    return error;
}

/* mimalloc's mi_block_visit_fun. It names the whole slot, in which an aligned block starts later.
 */
static bool report_slot(const void *heap, const void *area, void *slot, size_t size, void *unused)
{
    (void)heap, (void)area, (void)unused;
    if (slot)
        track_free_within((uintptr_t)slot, size);
    return true;
}

/* Frees all of a heap's blocks without naming them, so they are listed first. */
uintptr_t mi_heap_destroy_hook(THUNK_PARAMETERS)
{
    if (!a || !enter_allocator())
        return CALL_REAL;
    const struct link_map *module = thunk_of(thunk_bits)->module;
    uintptr_t (*main_heap)(void) = libraries_find_helper(module, HELPER_MAIN_HEAP);
    bool (*visit)(uintptr_t, bool, __typeof__(report_slot) *, void *) =
        libraries_find_helper(module, HELPER_VISIT_BLOCKS);
    if (!visit)
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_BULK_FREE);
    else if (!main_heap || main_heap() != a) /* mimalloc refuses that one */
        visit(a, true, report_slot, NULL);
    CALL_REAL;
    self.in_allocator = false;
    return 0;
}

/* In mimalloc 3 this destroys a group of heaps. */
uintptr_t mi_subproc_destroy_hook(THUNK_PARAMETERS)
{
    if (process.heap_mode)
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_BULK_FREE);
    return CALL_REAL;
}

thunk_hook *const library_hooks[ENTRY_KINDS] = {
    [ALLOCATE_A] = allocate_a,
    [ALLOCATE_B] = allocate_b,
    [ALLOCATE_A_TIMES_B] = allocate_a_times_b,
    [ALLOCATE_B_TIMES_C] = allocate_b_times_c,
    [ALLOCATE_TEXT] = allocate_text,
    [ALLOCATE_AT_LEAST_A] = FUNCTION_AS(thunk_hook, allocate_at_least_a),
    [STORE_C_IN_A] = store_c_in_a,
    [MI_REALPATH] = mi_realpath_hook,
    [MI_HEAP_REALPATH] = mi_heap_realpath_hook,
    [ALLOCATORS_OWN_WORK] = allocators_own_work,
    [MALLCTL] = mallctl_hook,
    [XALLOCX] = xallocx_hook,
    [FREE_A] = free_a,
    [MOVE_A_TO_B] = move_a_to_b,
    [MOVE_A_TO_B_OR_FREE] = move_a_to_b_or_free,
    [MOVE_A_TO_B_IN_PLACE] = move_a_to_b_in_place,
    [MOVE_A_TO_B_TIMES_C] = move_a_to_b_times_c,
    [MOVE_B_TO_C] = move_b_to_c,
    [MOVE_B_TO_C_OR_FREE] = move_b_to_c_or_free,
    [MOVE_B_TO_C_TIMES_D] = move_b_to_c_times_d,
    [MI_HEAP_DESTROY] = mi_heap_destroy_hook,
    [MI_SUBPROC_DESTROY] = mi_subproc_destroy_hook,
};
