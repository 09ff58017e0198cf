/* Puts the agent's hooks in place when they are first needed, while other threads may be running.
 * They stay for good. Within a turn. */
#pragma once

#include <stdbool.h>

enum hook_set {
    HOOKS_PROCESS, /* threads, forks, exec, exit and sandboxes */
    HOOKS_SIGNALS,
    HOOKS_HEAP,
    HOOK_SETS,
};

/* Takes a thread key while a low one is likely to be free, and watches forks. Needs no turn. */
void hooks_prepare(void);

/* False if some could not be put in place. The first call for a set waits for other threads' forks
 * and dlopens, and takes the loader's lock. */
bool hooks_install(enum hook_set set);
