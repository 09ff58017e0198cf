/* Hooks the allocators that are linked into a module, by patching their functions as the recorder
 * plans it. */
#pragma once

#include <stdbool.h>

/* Hooks those that are loaded, and from now on those that are loaded later. Call it at each join,
 * before the heap's other hooks, while the loader's list keeps still. With `is_running`, other
 * threads may be in any function. */
void linked_follow_loaded(bool is_running);

/* A child may have been forked before the recorder wrote its parent's jumps. */
void linked_continue_in_child(void);
