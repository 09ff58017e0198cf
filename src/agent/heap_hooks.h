/* The hooks on the program's allocator. */
#pragma once

#include "agent/redirect.h"

/* Indexes into `heap_hooks`: the standard functions first, so that their hooks serve all aliases.
 */
#include "agent/entry_points.h"

#define STANDARD_INDEX(name, ...) HOOK_standard_##name,
#define GLIBC_INDEX(name, ...) HOOK_glibc_##name,
#define FURTHER_INDEX(name, ...) HOOK_further_##name,

// clang-format off
enum heap_hook {
    STANDARD_ENTRY_POINTS(STANDARD_INDEX, STANDARD_INDEX, STANDARD_INDEX, STANDARD_INDEX)
    HOOK_FIRST_GLIBC, HOOK_LAST_STANDARD = HOOK_FIRST_GLIBC - 1,
    GLIBC_ENTRY_POINTS(GLIBC_INDEX, GLIBC_INDEX, GLIBC_INDEX, GLIBC_INDEX)
    /* The C++ runtime's two forms of operator new that all its others call. */
    HOOK_RUNTIME_NEW, HOOK_RUNTIME_ALIGNED_NEW,
    HOOK_FIRST_FURTHER, HOOK_XALLOCX = HOOK_FIRST_FURTHER, HOOK_MI_HEAP_DESTROY,
    FURTHER_ENTRY_POINTS(FURTHER_INDEX, FURTHER_INDEX, FURTHER_INDEX, FURTHER_INDEX)
    HOOK_COUNT
};
// clang-format on

/* The agent fills in `real` as it starts. */
extern HIDDEN struct redirection heap_hooks[HOOK_COUNT];

/* For an exact heap on glibc's allocator, which never calls back into a hook. Only while the agent
 * starts. */
void heap_hooks_go_direct(void);
