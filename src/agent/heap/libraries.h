/* Puts hooks on every library that is an allocator, whenever and however it is loaded: the
 * program's own, a plugin's, and the libc of another namespace. */
#pragma once

#include "agent/common/agent.h"
#include "wire/patch/plan.h"

#include <link.h>

enum { MAX_LIBRARIES = 64 };

extern HIDDEN struct libraries {
    /* Unlike glibc, any other allocator may call back into a hook. */
    bool has_other_allocator;
    bool has_second_libc;
    /* Of those that are linked in. Nothing is known of a named one's blocks: not even that they can
     * be read. */
    bool has_linking_allocator, has_named_allocator;
    _Atomic size_t count;
    struct library {
        _Atomic(const struct link_map *) module; /* NULL while the entry is free */
        struct range code;                       /* empty for a libc */
        bool is_dedicated;                       /* it is nothing but an allocator */
        bool is_whole;                           /* all its code counts as an allocator's */

        /* For one that has an allocator linked in. See agent/linked. */
        const struct module_plan *plan; /* or NULL */
        uintptr_t bias;
        struct range patches; /* a mapping, which holds the plan and `linked` too */
        void *linked;
        bool is_patched; /* so its dynamic symbols need no redirection */
        _Atomic bool is_used;
    } items[MAX_LIBRARIES];
    void (*patch_new)(const struct link_map *module); /* unless NULL, sees each new one first */
    /* Unless NULL, the first sees it next. The second sees each block that may be a link_map. */
    void (*count_in_new)(const struct link_map *module);
    void (*on_loader_free)(const struct link_map *block);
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

/* A module's entry. NULL if it has none, or for the second if there are too many. */
struct library *libraries_find(const struct link_map *module);
struct library *libraries_take(const struct link_map *module);

/* Whether all calls of the module's allocator pass through the loader's tables, or are its own. */
bool libraries_reach_by_symbols(const struct link_map *module);

/* NULL if the module has no such function. */
void *libraries_find_helper(const struct link_map *module, enum helper helper);

/* Whether the address is in the agent, or in an allocator other than libc. The second takes in the
 * rest of that allocator's module. */
bool libraries_hold_code(uintptr_t address);
bool libraries_hold_module(uintptr_t address);

/* Whether the address is in code that works for nothing but an allocator. */
bool libraries_hold_dedicated_code(uintptr_t address);

/* After libraries_follow_loaded: points the slots for the program's allocator at its own functions,
 * or at the hooks again. Call it as those of redirect.h. */
bool libraries_hook_slots(bool are_hooked);
