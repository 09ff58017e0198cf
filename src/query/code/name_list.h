#pragma once

#include <stdbool.h>

/* Whether a name matches any of some shell patterns, which have spaces between them and are each
 * under 64 bytes long. A * also matches slashes. */
bool is_listed(const char *patterns, const char *name);
