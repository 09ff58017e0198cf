/* Finds where a routine's instructions begin. */
#pragma once

#include "source/assembly/routines.h"

struct swept {
    uint64_t address;
    uint8_t size;
    bool is_jumped_to;
};

typedef VEC(struct swept) swept_list;

/* In order of address, without gaps. The caller frees the list. */
swept_list sweep_routine(const struct profile *profile, const struct routine *routine);

/* The one that has the address among its bytes, or NULL. */
struct swept *sweep_find(swept_list list, uint64_t address);
