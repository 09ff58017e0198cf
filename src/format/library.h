#pragma once

#include <stdbool.h>
#include <string.h>

/* By its name, which is all that a foreign profile tells. */
static inline bool is_shared_library(const char *path)
{
    const char *suffix = strstr(basename(path), ".so");
    return suffix && (!suffix[3] || suffix[3] == '.');
}
