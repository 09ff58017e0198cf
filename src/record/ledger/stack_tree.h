/* Distinct stacks, as a tree of locations. One thread at a time may use it. */
#pragma once

#include "profile/profile.h"

struct stack_tree {
    VEC(struct profile_stack) nodes; /* as in a profile */
    /* Parent and location → node. Most nodes come right after their parent, and are not in it. */
    struct map branches;
};

void stack_tree_init(struct stack_tree *tree);
void stack_tree_free(struct stack_tree *tree);

/* The index of a node, which is added if it is new. */
uint32_t stack_tree_node(struct stack_tree *tree, uint32_t parent, uint32_t location);

/* Adds all of `other`, and gives each of its nodes' index in `tree`. The caller frees that. */
uint32_t *stack_tree_merge(struct stack_tree *tree, const struct stack_tree *other);

/* The caller frees the nodes. Taking them spares the copy, and leaves a tree fit only to be freed.
 */
struct profile_stack *stack_tree_copy_nodes(struct stack_tree *tree);
struct profile_stack *stack_tree_take_nodes(struct stack_tree *tree);
