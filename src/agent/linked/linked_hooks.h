/* The hooks behind patches that are not simply those of agent/heap/library_hooks.h. */
#pragma once

#include "agent/heap/libraries.h"
#include "agent/heap/thunks.h"
#include "agent/patch/guarded_call.h"

/* The record of a trampoline. */
struct linked_hook {
    union {
        struct thunk thunk;
        struct {
            guarded_hook *hook;
            void *original;
            struct thunk thunk; /* whose real function leads to `original` */
        } guarded;
    };
    const struct planned_hook *planned;
    struct library *library;
    uint32_t pool_hash;
    _Atomic uint64_t named_in; /* the image that has been told its pool's name */
};

static inline struct thunk *linked_thunk(struct linked_hook *hook)
{
    return hook->planned->is_guarded ? &hook->guarded.thunk : &hook->thunk;
}

/* For ROLE_HEAP and ROLE_NAMED_HEAP. The second is the real function of their thunks. */
HIDDEN guarded_hook guarded_heap_hook;
HIDDEN uintptr_t guarded_heap_real(THUNK_WORDS);

HIDDEN guarded_hook pool_hook, client_request_hook;
HIDDEN thunk_hook inner_hook;
