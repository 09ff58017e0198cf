/* The functions of an allocator that the user names, as in `nodes=arena_take(pool, size)`. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "wire/patch/plan.h"

struct named_function {
    char *name;
    char pool[MAX_POOL_NAME]; /* "" if its blocks belong to the heap */
    bool is_pool;
    struct signature signature;
};

/* A zeroed one is empty. */
struct named_functions {
    struct named_function *items;
    size_t count, capacity;
};

enum { MAX_NAMED_FUNCTIONS = 64 };

bool named_functions_add(struct named_functions *functions, const char *text, bool is_pool,
                         struct error *error);

/* Checks that they make sense together, and names the pools. Call it after the last is added. */
bool named_functions_finish(struct named_functions *functions, struct error *error);

void named_functions_free(struct named_functions *functions);
