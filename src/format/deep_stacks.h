/* Some formats spell out every stack, so a deep recursion would make them grow with the square of
 * its depth. Past a cap on that, deep stacks lose their middle. */
#pragma once

#include "query/aggregate/samples.h"

#define DEEP_STACKS_GAP_NAME "[frames left out]"

enum {
    DEEP_STACKS_END = 128,           /* frames that are kept at each end */
    DEEP_STACKS_MAX_MIDDLE = 1 << 24 /* frames between the ends, in all stacks together */
};

struct deep_node {
    uint32_t parent, depth;
    uint32_t outer_end; /* the innermost of the frames that are kept at the root */
};

/* A tree whose node 0 is the empty stack. Zeroed, it has no nodes yet. */
struct deep_stacks {
    VEC(struct deep_node) nodes;
    uint64_t middle_frames;
    VEC(uint32_t) listed;
};

/* Nodes are added in order, each after its parent. */
void deep_stacks_add(struct deep_stacks *stacks, uint32_t parent);

/* Call for each stack that is going to be written. */
void deep_stacks_count(struct deep_stacks *stacks, uint32_t node);

/* Does both for the stacks of a profile. */
struct deep_stacks deep_stacks_of_samples(const struct profile *profile, sample_list samples);

static inline bool deep_stacks_are_cut(const struct deep_stacks *stacks)
{
    return stacks->middle_frames > DEEP_STACKS_MAX_MIDDLE;
}

/* Fills `listed` with a stack's nodes from the leaf. A 0 stands for those that are left out. */
void deep_stacks_list(struct deep_stacks *stacks, uint32_t node);

void deep_stacks_free(struct deep_stacks *stacks);
