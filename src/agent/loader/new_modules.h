/* Finds the modules that have joined the loader's lists, in every namespace.
 *
 * dlopen allocates after it has mapped a library and its dependencies, and before it binds a symbol
 * to them. So whoever watches the loader's malloc gets to see them in time. */
#pragma once

#include "agent/loader/loaded.h"

/* Calls `visit` with each module that it has not been called with. The lists must keep still. */
void new_modules_visit(void (*visit)(const struct link_map *));

/* Whether the calling thread is inside dlopen, with modules to add. The loader also allocates for
 * other threads meanwhile, and those must keep away from its lists. */
bool new_modules_are_being_loaded(void);

/* Call with every block that the loader frees, since it may be a module's link_map. */
void new_modules_notice_free(const void *block);
