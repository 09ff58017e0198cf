#pragma once

#include "symbol/types/type.h"

/* The way to a lock within a variable of this type, as in ".shards[2].mutex"; "" if the variable is
 * the lock. The caller frees it. */
char *field_path_of_lock(const struct type *type, uint64_t offset);
