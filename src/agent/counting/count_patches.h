/* Patches the functions whose calls are to be counted, as the recorder plans it. */
#pragma once

#include "agent/common/agent.h"

#include <link.h>

/* Patches the modules that are loaded, and from now on those that are loaded later. Call it at each
 * join, after the heap's hooks, while the loader's list keeps still. With `is_running`, other
 * threads may be in any function. */
void count_patches_follow_loaded(bool is_running);

/* Copies a module's code as it was before these patches. The module must stay loaded. */
void count_patches_read_original(const struct link_map *module, uintptr_t address, uint8_t *bytes,
                                 size_t size);

/* A child may have been forked before the recorder wrote its parent's jumps. */
void count_patches_continue_in_child(void);
