#include "record/ledger/stack_tree.h"

#include "base/memory.h"

void stack_tree_init(struct stack_tree *tree)
{
    *tree = (struct stack_tree){0};
    VEC_PUSH(tree->nodes, (struct profile_stack){PROFILE_NONE, PROFILE_NONE});
}

void stack_tree_free(struct stack_tree *tree)
{
    VEC_FREE(tree->nodes);
    map_free(&tree->by_parent);
}

uint32_t stack_tree_node(struct stack_tree *tree, uint32_t parent, uint32_t location)
{
    uint64_t node = map_get(&tree->by_parent, map_pair(parent, location));
    if (!node) {
        node = VEC_PUSH(tree->nodes, (struct profile_stack){parent, location});
        map_put(&tree->by_parent, map_pair(parent, location), node);
    }
    return (uint32_t)node;
}

uint32_t *stack_tree_merge(struct stack_tree *tree, const struct stack_tree *other)
{
    uint32_t *indexes = xcalloc(other->nodes.count, sizeof *indexes);
    for (size_t i = 1; i < other->nodes.count; i++)
        indexes[i] = stack_tree_node(tree, indexes[other->nodes.items[i].parent],
                                     other->nodes.items[i].location);
    return indexes;
}
