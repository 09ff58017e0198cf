/* Every function through which a program can get or give up a block. */
#pragma once

#include <stddef.h>

/* The ways in which such a function takes its arguments, which are named a to d. */
enum entry_kind {
    ALLOCATE_A,
    ALLOCATE_B,
    ALLOCATE_A_TIMES_B,
    ALLOCATE_B_TIMES_C,
    ALLOCATE_TEXT,
    ALLOCATE_AT_LEAST_A, /* and return the block and its size, in two registers */
    STORE_C_IN_A,        /* those up to here only allocate */
    MI_REALPATH,
    MI_HEAP_REALPATH,
    ALLOCATORS_OWN_WORK, /* in which it allocates and frees only for itself */
    MALLCTL,
    XALLOCX,
    /* Those from here on can free a block. */
    FREE_A,
    MOVE_A_TO_B,
    MOVE_A_TO_B_OR_FREE,
    MOVE_A_TO_B_IN_PLACE,
    MOVE_A_TO_B_TIMES_C,
    MOVE_B_TO_C,
    MOVE_B_TO_C_OR_FREE,
    MOVE_B_TO_C_TIMES_D,
    MI_HEAP_DESTROY,
    MI_SUBPROC_DESTROY,
    ENTRY_KINDS,
};

struct entry_point {
    const char *name;
    unsigned kind; /* an index into a table of hooks; here, an enum entry_kind */
};

struct entry_points {
    const struct entry_point *items;
    size_t count;
};

#pragma GCC visibility push(hidden)

/* glibc's other functions, such as strdup and free_sized, call these. */
extern const struct entry_points glibc_entry_points;

/* Those that every allocator may define, which begin with glibc's. */
extern const struct entry_points common_entry_points;

/* Those too, and the particular ones of tcmalloc, jemalloc and mimalloc. */
extern const struct entry_points all_entry_points;

#pragma GCC visibility pop
