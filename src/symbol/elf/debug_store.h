/* The programs and debug files that the user has pointed out. Fill it before any search, and
 * before a second thread looks at it. It lasts as long as the process. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* An ELF file, or a folder with all that is below it. */
bool debug_store_add(const char *path, struct error *error);

/* Only the files directly in a folder, if it can be read. */
void debug_store_add_folder_alone(const char *folder);

/* The key of every package of split units. */
#define DEBUG_STORE_PACKAGES ".dwp"

/* Steps to the next path under a key, or gives NULL. `*position` starts at 0. The key is a build
 * id, the last part of a .dwo file's path, or DEBUG_STORE_PACKAGES. */
const char *debug_store_next(const char *key, size_t *position);

/* The build id of a file that was added by this path; NULL for any other path. */
const char *debug_store_build_id(const char *path);
