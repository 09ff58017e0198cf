/* Walks code that was caught at any instruction. */
#pragma once

#include "unwind/walk.h"

/* By compact rules, and again by whole rows if a frame needs those. `last` is where it ended. */
enum walk_end walk_interrupted(struct walk *walk, const struct unwind_registers *first,
                               struct unwind_registers *last);
