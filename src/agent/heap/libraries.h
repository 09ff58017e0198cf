/* Puts hooks on every library that is an allocator, whenever and however it is loaded: the
 * program's own, a plugin's, and the libc of another namespace. */
#pragma once

#include "agent/common/agent.h"

#include <link.h>

enum { MAX_LIBRARIES = 64 };

extern HIDDEN struct libraries {
    /* Unlike glibc, any other allocator may call back into a hook. */
    bool has_other_allocator;
    bool has_second_libc;
    _Atomic size_t count;
    struct library {
        _Atomic(const struct link_map *) module; /* NULL while the entry is free */
        struct range code;                       /* empty for a libc */
        bool is_dedicated;                       /* it is nothing but an allocator */
    } items[MAX_LIBRARIES];
    struct range agent_code, mimalloc_code;
    void (*on_second_libc)(const struct link_map *module); /* set before any is followed */
} libraries;

/* Whether the calling thread's latest dlopen asked for RTLD_DEEPBIND. */
extern HIDDEN _Thread_local bool libraries_bind_deeply;

/* Hooks those that are loaded. `main_allocator` is the program's, if it is a known one, or NULL.
 * This and the next return false if something could not be redirected. */
bool libraries_follow_loaded(const struct link_map *main_allocator);

/* From now on hooks each one that is loaded, before anything is bound to it. */
bool libraries_watch_loader(void);

/* Counts a module's code as an allocator's. False if there are too many. */
bool libraries_add(const struct link_map *module);

/* Whether the address is in the agent, or in an allocator other than libc. */
bool libraries_hold_code(uintptr_t address);

/* Whether the address is in a library that is nothing but an allocator. */
bool libraries_hold_dedicated_code(uintptr_t address);

/* After libraries_follow_loaded: points the slots for the program's allocator at its own functions,
 * or at the hooks again. Call it as those of redirect.h. */
bool libraries_hook_slots(bool are_hooked);
