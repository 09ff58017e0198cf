/* Each thread's counters of calls. A trampoline calls count_entry, which finds the counter in the
 * thread's own hash table and adds 1. Nothing is shared between threads, and a signal handler
 * cannot interrupt that one instruction. Only a call from a new place leaves this way. */
#pragma once

#include "agent/common/agent.h"

#include <link.h>

#define COUNT_HASH_FACTOR 0x9e3779b97f4a7c15u

struct count_slot {
    /* The point. For a computed jump, its target XOR the point with its bytes reversed. 0 if the
     * slot is free. */
    uintptr_t key;
    uintptr_t return_address;
    union {
        uint64_t *counter;
        uintptr_t rule; /* of a frame of the agent's own */
    };
    uintptr_t point;
};

/* Entries are added with signals blocked. An outgrown table stays as it is, since a handler may
 * have interrupted a search of it. */
struct count_table {
    size_t byte_mask;
    size_t used;
    _Alignas(sizeof(struct count_slot)) struct count_slot slots[];
};

extern HIDDEN _Thread_local struct counting {
    uint64_t generation; /* the image's, for which the table holds */
    struct count_table *table;
    struct counters *counters;
    bool is_learning;
} counting;

/* The handlers for ENTER_COUNTING and ENTER_COUNTING_TARGET. They change no register or flag. */
HIDDEN void count_entry(void);
HIDDEN void count_target_entry(void);

/* What those call when the table has no answer. It uses no vector register. `caller` is that of the
 * function which has the point. */
HIDDEN void counters_count_slowly(uintptr_t point, uintptr_t key, struct caller caller);

/* Calls `work`, and keeps the vector registers from it. */
HIDDEN void call_keeping_vectors(void (*work)(void *), void *argument);

/* Before any trampoline can run. */
void counters_prepare(void);

/* Its addresses may come to mean other code. The loader holds its lock. */
void counters_forget_code(struct range code);
