/* What the recorder has found in a module's file, and wants patched. It plans once for each file,
 * and leaves the plan in the control block, where later processes find it without asking. */
#pragma once

#include "wire/patch/entry_points.h"
#include "wire/patch/trampoline.h"

#include <stdatomic.h>

enum { MAX_PLANNED_HOOKS = 256, MAX_PLANNED_PARTS = 1024, MAX_POOL_NAME = 32 };

enum hook_role {
    ROLE_HEAP,        /* an entry point of the kind that is given */
    ROLE_NAMED_HEAP,  /* the same, with its arguments where the signature says */
    ROLE_POOL,        /* it does what the signature says; with no size and no block, a reset */
    ROLE_INNER,       /* only the allocator calls it, unless an entry point has been inlined */
    ROLE_CLIENT_CALL, /* one of Valgrind's client requests */
};

/* Which argument is what, from 1; 0 for none. */
struct signature {
    uint8_t size, count, block, pool;
};

struct planned_hook {
    struct patch patch;
    uint8_t role, kind;
    /* Its callers may count on more than the calling convention, because the compiler has seen
     * which registers the function really changes. */
    bool is_guarded;
    bool may_use_stack; /* for further arguments */
    struct signature signature;
    char pool[MAX_POOL_NAME];
};

/* A stretch of an allocator's own code. They are sorted, and do not overlap. */
struct code_part {
    uint32_t start, size;
    bool is_dedicated; /* it does nothing for the rest of the program */
};

/* Functions of the allocator that the agent calls. */
enum helper { HELPER_MALLCTL, HELPER_PROPERTY, HELPER_VISIT_BLOCKS, HELPER_MAIN_HEAP, HELPERS };
extern __attribute__((visibility("hidden"))) const char *const helper_names[HELPERS];

/* Its hooks follow it, and then its parts. */
struct module_plan {
    uint64_t checksum; /* of all that follows */
    uint64_t key;
    uint32_t hook_count, part_count;
    uint32_t unseen;       /* a bit for each enum wire_unseen */
    bool has_entry_points; /* all those of an allocator that was found unasked */
    bool has_malloc;       /* under that very name */
    char allocator[42];
    uint64_t helpers[HELPERS]; /* 0 where there is none */
    struct planned_hook hooks[];
};

static inline size_t plan_size(size_t hook_count, size_t part_count)
{
    return sizeof(struct module_plan) + hook_count * sizeof(struct planned_hook) +
           part_count * sizeof(struct code_part);
}

static inline const struct code_part *plan_parts(const struct module_plan *plan)
{
    return (const struct code_part *)(plan->hooks + plan->hook_count);
}

/* The part that holds an address of the file, or NULL. */
const struct code_part *plan_find_part(const struct module_plan *plan, uint64_t address);

/* Start with any `hash`. */
uint64_t plan_hash(uint64_t hash, const void *bytes, size_t size);
uint64_t plan_checksum(const struct module_plan *plan, size_t size);

enum { PLAN_SHELF_ENTRIES = 1024, PLAN_SHELF_WORDS = 6 << 10, PLAN_PLACE_BITS = 16 };
enum { PLAN_UNKNOWN = -1, PLAN_EMPTY = (1 << PLAN_PLACE_BITS) - 1 };

/* Only the recorder writes here. When it is full it starts over, so a reader copies a plan and then
 * checks it. */
struct plan_shelf {
    /* A key's upper bits, and the plan's index in `words` or PLAN_EMPTY. The list ends at a 0. */
    _Atomic uint64_t entries[PLAN_SHELF_ENTRIES];
    uint64_t words[PLAN_SHELF_WORDS];
};

/* An index, PLAN_EMPTY if there is nothing to patch, or PLAN_UNKNOWN. */
int plan_shelf_find(const struct plan_shelf *shelf, uint64_t key);

/* The jumps that an agent could not write because other threads were running. */
struct pending_jumps {
    uint64_t next; /* the address of another such list, or 0 */
    uint64_t count;
    struct pending_jump {
        uint64_t address;
        uint8_t size; /* as in struct patch */
        uint8_t old[PATCH_JUMP_BYTES], new[PATCH_JUMP_BYTES];
    } items[];
};
