/* The hooks on the standard functions of the program's allocator. */
#pragma once

#include "agent/loader/redirect.h"

// clang-format off

/* Exported by the agent, and forwarded to the next module that defines them. Each line gives the
 * size asked for, in terms of the arguments a to c. */
#define STANDARD_ENTRY_POINTS(ALLOCATE, STORE, MOVE, FREE) \
    ALLOCATE(malloc, a) \
    ALLOCATE(calloc, a * b) \
    ALLOCATE(aligned_alloc, b) \
    ALLOCATE(memalign, b) \
    ALLOCATE(valloc, a) \
    ALLOCATE(pvalloc, a) \
    STORE(posix_memalign, c) \
    MOVE(realloc, b) \
    FREE(free)

#define IGNORE(...)
#define STANDARD_INDEX(name, ...) HOOK_standard_##name,

/* Indexes into `heap_hooks`. */
enum heap_hook {
    STANDARD_ENTRY_POINTS(STANDARD_INDEX, STANDARD_INDEX, STANDARD_INDEX, STANDARD_INDEX)
    HOOK_STANDARD_COUNT,
    /* The C++ runtime's two forms of operator new that all its others call. */
    HOOK_RUNTIME_NEW = HOOK_STANDARD_COUNT, HOOK_RUNTIME_ALIGNED_NEW,
    HOOK_COUNT
};
// clang-format on

/* The agent fills in `real` as it starts. */
extern HIDDEN struct redirection heap_hooks[HOOK_COUNT];

/* Turns reporting on, exact or sampled as the recorder wants, and off. Other threads may be inside
 * the hooks. Call the first after allocator_hook. */
void heap_hooks_start(void);
void heap_hooks_stop(void);

/* Picks the quickest hooks that are right. Call it when the set of allocators has changed. */
void heap_hooks_choose(void);

/* In a forked child that has noticed its fork. */
void heap_hooks_continue_in_child(void);
