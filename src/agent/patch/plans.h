/* Gets the recorder's plan for a module. Only the first process to load a file has to wait. */
#pragma once

#include "agent/common/agent.h"
#include "wire/patch/plan.h"

#include <link.h>

/* Asks for the plan, unless it is on the shelf. Returns whether it had to. It does not wait. */
bool plans_order(const struct link_map *module, bool only_named);

/* Waits for the plan. Gives it where it lies, which may change at any time; or NULL if there is
 * nothing to do or no answer comes. */
const struct module_plan *plans_find(const struct link_map *module, bool only_named, uint64_t *key);

/* Copies as much of one as has the counts that the caller has read. False if it has changed. */
bool plans_copy(struct module_plan *copy, const struct module_plan *plan, size_t size,
                uint64_t key);
