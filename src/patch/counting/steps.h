/* The steps of count_plan_make, and what they share. */
#pragma once

#include "patch/counting/count_plan.h"
#include "patch/decoder.h"

enum { LABEL_OF_FUNCTION = 1, LABEL_OF_CODE };

/* Fills in the plan's functions, aliases and labels, and the names that are not one function's. */
void matches_find(struct count_plan *plan, const struct elf_image *debug,
                  const count_patterns *patterns);

/* Fills in its imports. Returns the addresses of those that match, for the caller to free. */
struct map matches_find_imports(struct count_plan *plan, const count_patterns *patterns);

/* Adds the patches and points of all jumps to its functions and those imports. A patch of an entry
 * may grow, and is given up if it would count the turns of a loop. */
void tail_calls_plan(struct count_plan *plan, const struct map *imports);

/* Whether it moves no instruction that the program knows by a symbol. */
bool patch_spares_labels(const struct count_plan *plan, const struct patch *patch);

/* Whether the return address is on top of the stack, or no table says otherwise. */
bool is_frameless(const struct module_code *code, uint64_t address);

void count_plan_add_point(struct count_plan *plan, uint64_t address, struct count_point point);
