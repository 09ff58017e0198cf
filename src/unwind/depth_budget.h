/* Bounds the time that a thread spends on deep stacks.
 *
 * A stack is only known to be the same as before once all its frames have been looked at, so a
 * recursion that allocates at every level would take time in the square of its depth. Once a thread
 * has used up its budget, its deep stacks keep only their innermost frames. */
#pragma once

#include "unwind/kept_stack.h"
#include "unwind/walk.h"

enum {
    DEPTH_FREE = 4096,      /* stacks up to this depth cost nothing */
    DEPTH_BUDGET = 1 << 27, /* in frames compared */
    DEPTH_STEP_COST = 16,   /* of a frame that is walked */
    DEPTH_CUT_WALKS = 256,
};

/* Zeroed, it is unspent. */
struct depth_budget {
    uint32_t spent;
    /* After a stack that was too deep, so many more near it are taken to be so without a look. */
    uint32_t cut_walks;
    uint64_t cut_start, cut_size;
};

static inline bool depth_budget_is_spent(const struct depth_budget *budget)
{
    return budget->spent >= DEPTH_BUDGET;
}

/* For a stack of more than DEPTH_FREE frames. False if there is nothing left to pay with. */
static inline bool depth_budget_pay(struct depth_budget *budget, size_t depth, size_t walked)
{
    if (depth_budget_is_spent(budget))
        return false;
    budget->spent += (uint32_t)(depth + DEPTH_STEP_COST * walked);
    return true;
}

/* How many frames the general walk that starts at `sp` may have. */
static inline size_t depth_budget_begin_walk(struct depth_budget *budget, uint64_t sp)
{
    if (budget->cut_walks && --budget->cut_walks && sp - budget->cut_start < budget->cut_size)
        return WALK_CUT_DEPTH;
    return depth_budget_is_spent(budget) ? DEPTH_FREE : UNWIND_MAX_DEPTH;
}

/* The walk went from `first_sp` to `last_sp`. */
static inline void depth_budget_end_walk(struct depth_budget *budget, const struct walk *walk,
                                         enum walk_end end, uint64_t first_sp, uint64_t last_sp)
{
    size_t depth = end == WALK_TOO_DEEP ? walk->capacity : walk->count;
    if (depth > DEPTH_FREE)
        depth_budget_pay(budget, depth, depth);
    if (end == WALK_TOO_DEEP && depth >= DEPTH_FREE && last_sp > first_sp) {
        uint64_t reach = (last_sp - first_sp) / (depth / DEPTH_CUT_WALKS);
        *budget =
            (struct depth_budget){budget->spent, DEPTH_CUT_WALKS, first_sp - reach, 2 * reach};
    }
}
