/* The settings of glibc's malloc that address each cause. */
#pragma once

#include "compare/causes.h"

/* "NAME=value", with spaces between several; the caller frees it. NULL if there is none to try.
 * `script` is the slow variant's, or NULL; `tunables` is the value of GLIBC_TUNABLES, or NULL. */
char *remedy_for(enum cause cause, const struct evidence *evidence, const char *script,
                 const char *tunables);
