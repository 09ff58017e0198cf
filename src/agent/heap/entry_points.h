/* Every function through which a program can get or give up a block. */
#pragma once

#include "agent/heap/thunks.h"

struct entry_point {
    const char *name;
    thunk_hook *hook;
};

struct entry_points {
    const struct entry_point *items;
    size_t count;
};

/* glibc's other functions, such as strdup and free_sized, call these. */
extern HIDDEN const struct entry_points glibc_entry_points;

/* Those that every allocator may define, which begin with glibc's. */
extern HIDDEN const struct entry_points common_entry_points;

/* Those too, and the particular ones of tcmalloc, jemalloc and mimalloc. */
extern HIDDEN const struct entry_points all_entry_points;
