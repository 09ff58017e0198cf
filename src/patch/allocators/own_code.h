/* Finds which of a module's code is an allocator's: its entry points, and what they call. A hook
 * does not count a call that comes from there while another is under way. */
#pragma once

#include "base/map.h"
#include "patch/module_code.h"
#include "wire/patch/plan.h"

struct own_function {
    struct extent extent;
    bool is_dedicated;
};

/* Set `code` in a zeroed one. */
struct own_code {
    const struct module_code *code;
    struct map roles; /* enum code_role, by a function's start */
    VEC(struct own_function) functions;
};

enum code_role {
    CODE_ENTRY = 1,  /* has the name of an entry point; nothing beyond it is followed */
    CODE_INSIDE = 2, /* is the allocator's, and no entry point */
    CODE_OUTSIDER = 4,
};

/* Gives a function its role, unless it has one. Do so before anything is added. */
void own_code_mark(struct own_code *own, uint64_t start, enum code_role role);

/* Adds the function and all that it calls, up to a limit. */
void own_code_add_tree(struct own_code *own, struct extent function, bool is_dedicated);

/* The roles of what the function calls, directly or in a few steps. With `adds`, it adds the
 * function and those steps. */
unsigned own_code_find_reach(struct own_code *own, struct extent function, bool adds);

bool own_code_holds(const struct own_code *own, uint64_t address);

/* Writes at most MAX_PLANNED_PARTS, and returns how many. Nothing may be added afterwards. */
size_t own_code_list(struct own_code *own, struct code_part *parts);

void own_code_free(struct own_code *own);
