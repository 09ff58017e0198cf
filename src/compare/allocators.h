/* Finds the allocators that users name. */
#pragma once

#include "compare/variant.h"

/* Names a variant and makes it use an allocator: a known name, "default" for whichever the program
 * has, or a library's path. The library is tried on a shell, which writes and removes a profile at
 * `scratch_path`. Call between runs_begin and runs_end. */
bool allocator_apply(struct variant *variant, const char *wanted, const char *scratch_path,
                     struct error *error);

/* Whether it is worth looking for. */
bool allocator_check_name(const char *wanted, struct error *error);
