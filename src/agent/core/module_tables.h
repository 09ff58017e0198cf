/* A loaded module's unwind tables, also where the loader does not know of them: an .eh_frame that
 * the linker made no index for, and Go's table. Safe in a signal handler. */
#pragma once

#include "unwind/tables/eh_frame.h"

#include <link.h>

/* `index` is the module's .eh_frame_hdr, or NULL. */
struct unwind_tables module_tables_get(const struct link_map *module, const void *index);

/* The module has been unloaded. */
void module_tables_forget(const struct link_map *module);
