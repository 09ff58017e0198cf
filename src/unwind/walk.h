/* The general walk: any rule, any stack, through signal frames. Every read is checked. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/memory.h"
#include "unwind/rule.h"

enum walk_end {
    WALK_ROOT,
    WALK_BROKEN,
    WALK_TOO_DEEP,
    /* A frame needs a register that compact rules do not track: try `every_register`. */
    WALK_REGISTER_LOST,
};

struct walk {
    const struct rule_source *rules;
    struct unwind_memory memory;
    bool every_register; /* read whole table rows for all frames, which is many times slower */
    uint64_t first_sp;   /* leave out the frames before the one with this stack pointer; or 0 */

    uint64_t *frames; /* out: return addresses, innermost first */
    size_t capacity, count;
};

/* `interrupted` tells that the program counter is an instruction about to run rather than a return
 * address. The registers are used up. */
enum walk_end walk_stack(struct walk *walk, struct unwind_registers *registers, bool interrupted);

/* For code that was caught at any instruction: by compact rules, and again by whole rows if a frame
 * needs those. `last` is where it ended. */
enum walk_end walk_interrupted(struct walk *walk, const struct unwind_registers *first,
                               struct unwind_registers *last);
