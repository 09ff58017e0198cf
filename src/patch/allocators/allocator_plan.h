/* Plans the hooks on all the allocators that are linked into one module. */
#pragma once

#include "patch/allocators/named.h"
#include "symbol/elf/elf_image.h"

/* What became of a function that the user named. Several bits may be set. */
enum named_outcome {
    NAMED_FOUND = 1,
    NAMED_UNPATCHED = 2,
    NAMED_INLINED = 4, /* or cloned */
    NAMED_ALTERED = 8, /* the compiler has changed its arguments */
    NAMED_AMBIGUOUS = 16,
};

struct plan_order {
    struct elf_image *image; /* opened with ELF_MAP */
    struct elf_image *debug; /* its separate debug file, or NULL */
    const struct named_functions *named;
    bool is_program;
    bool only_named;   /* the agent reaches its allocator through the dynamic symbols */
    uint8_t *outcomes; /* one for each named function; bits are added */
};

/* For the caller to free. NULL if there is nothing to do or say. Call it under the file guard, from
 * one thread at a time. */
struct module_plan *allocator_plan_make(const struct plan_order *order);
