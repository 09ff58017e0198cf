/* Any number of libraries may define a function, so a hook has to be told which one it stands for.
 * A thunk is a few instructions that tell it. */
#pragma once

#include "agent/common/agent.h"

#include <link.h>

/* A hook takes and passes on six words, which covers every entry point: on the supported processors
 * they all travel in registers, where spare ones do no harm. No entry point takes a floating-point
 * number, so that register is free to carry the thunk's address. */
#define THUNK_WORDS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define THUNK_PARAMETERS THUNK_WORDS, double thunk_bits

typedef uintptr_t thunk_hook(THUNK_PARAMETERS);

/* A few entry points return two words, so whatever stands before any hook has to pass on both. */
struct two_words {
    uintptr_t first, second;
};

typedef struct two_words two_word_hook(THUNK_PARAMETERS);

#define FUNCTION_AS(type, function) ((type *)(void (*)(void))(function))

struct thunk {
    thunk_hook *hook;
    uintptr_t (*real)(THUNK_WORDS);
    _Atomic(const struct link_map *) module; /* that holds `real`; NULL while the thunk is free */
};

ALWAYS_INLINE const struct thunk *thunk_of(double bits)
{
    return (union {
               double bits;
               const struct thunk *thunk;
           }){bits}
        .thunk;
}

ALWAYS_INLINE double thunk_bits_of(const struct thunk *thunk)
{
    return (union {
               const struct thunk *thunk;
               double bits;
           }){thunk}
        .bits;
}

/* Code to call in place of `real`, the same for the same function. NULL if there are too many. */
void *thunks_take(thunk_hook *hook, void *real, const struct link_map *module);

/* Frees those of a module that is gone. */
void thunks_release(const struct link_map *module);
