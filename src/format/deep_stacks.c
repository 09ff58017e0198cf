#include "format/deep_stacks.h"

void deep_stacks_add(struct deep_stacks *stacks, uint32_t parent)
{
    struct deep_node node = {0};
    if (stacks->nodes.count) {
        node = stacks->nodes.items[parent];
        node.parent = parent;
        if (++node.depth <= DEEP_STACKS_END)
            node.outer_end = (uint32_t)stacks->nodes.count;
    }
    VEC_PUSH(stacks->nodes, node);
}

static uint32_t middle_of(const struct deep_stacks *stacks, uint32_t node)
{
    uint32_t depth = stacks->nodes.items[node].depth;
    return depth > 2 * DEEP_STACKS_END ? depth - 2 * DEEP_STACKS_END : 0;
}

void deep_stacks_count(struct deep_stacks *stacks, uint32_t node)
{
    stacks->middle_frames += middle_of(stacks, node);
}

struct deep_stacks deep_stacks_of_samples(const struct profile *profile, sample_list samples)
{
    struct deep_stacks stacks = {0};
    deep_stacks_add(&stacks, 0);
    for (size_t i = 1; i < profile->stacks.count; i++)
        deep_stacks_add(&stacks, profile->stacks.items[i].parent);
    VEC_EACH (sample, samples)
        deep_stacks_count(&stacks, sample->site.stack);
    return stacks;
}

void deep_stacks_list(struct deep_stacks *stacks, uint32_t node)
{
    bool is_cut = deep_stacks_are_cut(stacks) && middle_of(stacks, node);
    for (stacks->listed.count = 0; node; node = stacks->nodes.items[node].parent) {
        if (is_cut && stacks->listed.count == DEEP_STACKS_END) {
            VEC_PUSH(stacks->listed, 0);
            node = stacks->nodes.items[node].outer_end;
        }
        VEC_PUSH(stacks->listed, node);
    }
}

void deep_stacks_free(struct deep_stacks *stacks)
{
    VEC_FREE(stacks->nodes);
    VEC_FREE(stacks->listed);
}
