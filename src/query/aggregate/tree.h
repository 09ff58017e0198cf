/* The tree of callees from the root, or of callers from the leaf. A function that calls itself
 * directly appears once. */
#pragma once

#include "query/aggregate/call_figures.h"

#define TREE_MAX_DEPTH 1000 /* so that a tree, unlike a stack, may be walked by recursion */

struct tree_options {
    enum grouping by; /* one that follows stacks */
    bool callers;
    double threshold; /* the least share of the total that earns a node */
    size_t max_depth;
};

/* `self`, the children's values and `other_value` add up to `value`. */
struct tree_node {
    struct place place;
    int64_t value;
    int64_t self;             /* of the stacks that go no further in the tree's direction */
    struct call_figure calls; /* between it and its parent; after tree_add_calls */
    struct tree_node *children;
    size_t child_count;
    size_t other_count; /* children that were cut */
    int64_t other_value;
    bool at_max_depth;
};

/* Returns the root, which stands for the whole selection. */
struct tree_node tree_build(const struct query *query, struct tree_options options);
void tree_free(struct tree_node *node);

/* For a tree by function. */
void tree_add_calls(struct tree_node *root, const struct call_figures *figures, bool of_callers);

/* For the trees of many instants of one selection, which share the work of finding paths. The
 * places in the trees outlast it. Unless `values` is NULL, rows whose value is 0 are left out. */
struct tree_maker *tree_maker_new(const struct query *query, struct tree_options options,
                                  const int64_t *values);
struct tree_node tree_maker_build(struct tree_maker *maker, const struct metric *metric);
void tree_maker_free(struct tree_maker *maker);
