/* Distinct stacks, as a tree of locations. */
#include "record/code/stacks.h"

#include "base/memory.h"

void stack_tree_init(struct stack_tree *tree, struct stacks *stacks)
{
    *tree = (struct stack_tree){.stacks = stacks};
    VEC_PUSH(tree->nodes, (struct profile_stack){PROFILE_NONE, PROFILE_NONE});
}

void stack_tree_free(struct stack_tree *tree)
{
    VEC_FREE(tree->nodes);
    index_table_free(&tree->branches);
}

static uint64_t key_of_node(const void *nodes, uint32_t index)
{
    const struct profile_stack *node = (const struct profile_stack *)nodes + index;
    return map_pair(node->parent, node->location);
}

uint32_t stack_tree_node(struct stack_tree *tree, uint32_t parent, uint32_t location)
{
    struct profile_stack wanted = {parent, location};
    if (parent + 1 == tree->nodes.count)
        return (uint32_t)VEC_PUSH(tree->nodes, wanted);
    const struct profile_stack *next = &tree->nodes.items[parent + 1];
    if (next->parent == parent && next->location == location)
        return parent + 1;
    uint32_t node =
        index_table_intern(&tree->branches, (struct keyed_items){tree->nodes.items, key_of_node},
                           map_pair(parent, location), (uint32_t)tree->nodes.count);
    if (node == tree->nodes.count)
        VEC_PUSH(tree->nodes, wanted);
    return node;
}

uint32_t stack_tree_label(struct stack_tree *tree, uint32_t parent, enum code_label label)
{
    return stack_tree_node(tree, parent, stacks_location(tree->stacks, PROFILE_NONE, label));
}

uint32_t *stack_tree_merge(struct stack_tree *tree, const struct stack_tree *other)
{
    uint32_t *indexes = xcalloc(other->nodes.count, sizeof *indexes);
    for (size_t i = 1; i < other->nodes.count; i++)
        indexes[i] = stack_tree_node(tree, indexes[other->nodes.items[i].parent],
                                     other->nodes.items[i].location);
    return indexes;
}
