/* The general walk: any rule, any stack, through signal frames. Every read is checked. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/memory.h"
#include "unwind/rule.h"

/* How many frames are kept of a stack that is too deep. Such stacks have no root to share. */
enum { WALK_CUT_DEPTH = 64 };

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

/* How many of the innermost frames to keep, of a walk that ended so. */
static inline size_t walk_kept_count(const struct walk *walk, enum walk_end end)
{
    return end == WALK_TOO_DEEP && walk->count > WALK_CUT_DEPTH ? WALK_CUT_DEPTH : walk->count;
}

/* For code that was caught at any instruction: by compact rules, and again by whole rows if a frame
 * needs those. `last` is where it ended. */
enum walk_end walk_interrupted(struct walk *walk, const struct unwind_registers *first,
                               struct unwind_registers *last);

/* As walk_stack from a return address, with the same result, but in a small frame. False if that
 * needs a table: for a frame's row, or for one that returns to address 0 and is not `null_root`. */
bool walk_plainly(struct walk *walk, struct unwind_registers *registers, uint64_t null_root,
                  enum walk_end *end);
