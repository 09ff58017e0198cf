/* The tree of what would be freed if each holder let go, or of how that changed between two
 * profiles. With a filter on stacks, only the blocks from those stacks count. */
#pragma once

#include "query/diff/diff.h"
#include "query/holders/holder_paths.h"
#include "query/holders/moments.h"

#define HOLDER_THRESHOLD 0.01 /* unless the user gives one */

struct holder_options {
    const char *moment; /* NULL: moment_by_default */
    bool by_type;       /* one level, of types */
    double
        threshold; /* the least share of the total, or of the largest change, that earns a node */
    size_t max_depth; /* 0: no limit */
};

/* Of one profile, the figures are the `new` ones. `self`, the children and `other` add up to
 * `bytes`. */
struct holder_node {
    const struct holder_path *holder;
    char *path; /* from holder_path_text */
    struct change bytes, self, blocks;
    int64_t elements; /* of its element type; 0 if that is unknown, as under a filter */

    /* The line that allocated the most of it, or of its change, and how much. The name is NULL if
     * there is none. */
    struct place main_line;
    int64_t main_line_bytes;
    char *main_holder; /* of a type: the path that has the most of it; else NULL */
    int64_t main_holder_bytes;

    struct holder_node *children; /* the largest first */
    size_t child_count;
    uint64_t other_count; /* children that were cut */
    struct change other_bytes, other_blocks;
    bool at_max_depth;
};

struct holder_tree {
    const struct query *queries[SIDES]; /* the old one is NULL without a comparison */
    struct holder_options options;
    struct scan_set scans[SIDES];
    struct holder_node root;
    struct change typed_bytes;
    struct change named_bytes; /* at or below a variable that has a name */
    struct holder_paths paths, types;
};

/* Of one query, or of SIDES of them, which must outlast the tree. Fails as scan_set_init does, and
 * there is then nothing to free. */
bool holder_tree_build(struct holder_tree *tree, const struct query *queries, size_t count,
                       struct holder_options options, struct error *error);
void holder_tree_free(struct holder_tree *tree);

/* The tree that goes with a view of the queries' metric, such as a diff or a summary. False if they
 * have none, since the metric is not of live memory or no scan was of that moment. It may be
 * freed either way. */
bool holder_tree_build_beside(struct holder_tree *tree, const struct query *queries, size_t count,
                              double threshold);

static inline bool holder_tree_compares(const struct holder_tree *tree)
{
    return tree->queries[SIDE_OLD];
}

typedef VEC(const struct holder_node *) holder_list;

/* The tree in a few disjoint nodes, the largest first: a holder gives way to its fields where they
 * explain most of it. The caller frees the list. */
holder_list holder_tree_outline(const struct holder_tree *tree, size_t max_count);

/* Adds notes on what the scans lack. */
void holder_tree_add_notes(struct notes *notes, const struct holder_tree *tree);
