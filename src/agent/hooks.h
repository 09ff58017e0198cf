/* Puts the hooks that are not exported in place when they are first needed, perhaps while other
 * threads run. They stay for good, unless they are withdrawn. */
#pragma once

#include "wire/ring.h"

enum hook_set {
    HOOKS_PROCESS, /* threads, forks, exec, exit and sandboxes */
    HOOKS_CLONE,   /* where memory is wiped by hand */
    HOOKS_SIGNALS,
    HOOKS_LINKED, /* patches, which each recording plans afresh */
    HOOKS_HEAP,
    HOOKS_COUNTING, /* patches too */
    HOOKS_API,
    HOOK_SETS,
};

/* Takes a thread key while a low one is likely to be free, and watches forks. From any thread. */
void hooks_prepare(void);

/* False if some could not be put in place. The first call for a set, if it is late, waits for other
 * threads' forks and dlopens, and takes the loader's lock. One thread at a time. */
bool hooks_install(enum hook_set set, enum wire_origin origin);

/* Lets calls reach the allocator directly again, until HOOKS_HEAP is next installed. Call it once
 * the heap is not recorded. It waits as a late installation does. */
void hooks_withdraw(void);
