/* A JIT compiler announces its jitdump to profilers by mapping the file as executable. */
#pragma once

#include <stdbool.h>

/* "jit-PID.dump", where some writers put more after the number. */
static inline bool is_jitdump_name(const char *name)
{
    const char *start = "jit-", *end = ".dump";
    while (*start)
        if (*name++ != *start++)
            return false;
    if (*name < '0' || *name > '9')
        return false;
    while (*name && *name != '.')
        name++;
    while (*name && *name == *end)
        name++, end++;
    return !*name && !*end;
}
