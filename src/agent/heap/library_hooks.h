/* The hooks behind thunks: one for each way in which an entry point takes its arguments, which are
 * named a to d. heap_hooks.c has quicker ones for the standard functions of the main allocator. */
#pragma once

#include "agent/heap/thunks.h"
#include "wire/patch/entry_points.h"

// clang-format off

/* ALLOCATE gives the size, in terms of the arguments and the result `block`. MOVE gives the old
 * block, the size, and whether a failure frees the old block. */
#define LIBRARY_HOOKS(ALLOCATE, MOVE) \
    ALLOCATE(allocate_a, a) \
    ALLOCATE(allocate_b, b) \
    ALLOCATE(allocate_a_times_b, a * b) \
    ALLOCATE(allocate_b_times_c, b * c) \
    ALLOCATE(allocate_text, block ? strlen((const char *)block) + 1 : 0) \
    MOVE(move_a_to_b, a, b, false) \
    MOVE(move_a_to_b_or_free, a, b, true) \
    MOVE(move_a_to_b_in_place, a, b ? b : 1, false) \
    MOVE(move_a_to_b_times_c, a, product(b, c), false) \
    MOVE(move_b_to_c, b, c, false) \
    MOVE(move_b_to_c_or_free, b, c, true) \
    MOVE(move_b_to_c_times_d, b, product(c, d), false)

// clang-format on

#define DECLARE_HOOK(name, ...) HIDDEN thunk_hook name;
LIBRARY_HOOKS(DECLARE_HOOK, DECLARE_HOOK)

HIDDEN thunk_hook store_c_in_a, free_a;

/* For a function in which the allocator allocates and frees only for itself. */
HIDDEN thunk_hook allocators_own_work;

HIDDEN thunk_hook mi_realpath_hook, mi_heap_realpath_hook;
HIDDEN thunk_hook xallocx_hook, mallctl_hook, mi_heap_destroy_hook, mi_subproc_destroy_hook;

/* By enum entry_kind. */
extern HIDDEN thunk_hook *const library_hooks[ENTRY_KINDS];
