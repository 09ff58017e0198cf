/* All the stacks of a profile as one tree of lines, with a bound on the number of rows, for a
 * reader that does its own sums. */
#pragma once

#include "query/aggregate/paths.h"

struct line_tree_row {
    uint32_t thread, node;
    uint32_t folded; /* the steps from `node` towards the root that pass allocator wrappers */
};

struct line_tree {
    VEC(struct path) nodes;         /* in depth-first order; node 0 is the root */
    VEC(struct line_tree_row) rows; /* in order of node */
    uint32_t *row_of;               /* by row of the profile */
    uint32_t *node_of_stack;        /* for each of options.stacks */
    size_t pruned;                  /* rows of the profile that lost some of their callers */
};

struct line_tree_options {
    /* Past this many rows, the callers with the least share of every column become the one place
     * `other_place`. A row keeps its thread and its innermost call, so a profile with very many of
     * those stays above the bound. 0: no bound. */
    size_t max_rows;
    uint32_t other_place;
    const uint32_t *stacks; /* wanted whole, whether or not a row has them */
    size_t stack_count;
    const bool *my_lines; /* by place, or NULL. A row also keeps the innermost of these */
};

/* No filter applies: the query gives only the folding of wrappers. */
struct line_tree line_tree_build(const struct query *query, struct places *lines,
                                 struct line_tree_options options);
void line_tree_free(struct line_tree *tree);

/* By row, its largest share of any column. The caller frees the result. */
double *line_tree_weigh_rows(const struct profile *profile);
