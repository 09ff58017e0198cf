/* The tree of holders while it is made. A node stands for a path of labels, and so for the fields
 * of that name in any number of blocks. All paths from the roots to a node's blocks pass through
 * edges of that node. */
#pragma once

#include "scan/holders/parts.h"

enum { TREE_ROOT = 0, MAX_TREE_DEPTH = 32, MAX_TREE_NODES = 1 << 18, MAX_SHARERS = 6 };

/* For blocks that several edges hold. It starts below their dominator. */
struct sharing {
    uint32_t class; /* as block_class gives it */
    uint32_t first; /* the holder on the shortest path, or the root if the tree was full */
    uint32_t holders[MAX_SHARERS];
    uint32_t holder_count;
    bool has_others;
    uint32_t others; /* then a node above all further holders */
};

struct tree_node {
    uint32_t parent;
    uint32_t merged;  /* the node that has taken its place, or itself */
    uint32_t label;   /* whose last step names it */
    string_id type;   /* of its blocks, where the label gives none */
    uint32_t sharing; /* 1 + an index into the sharings, or 0 */
    uint16_t depth, height;
    struct element_count elements;
};

struct tree {
    struct holder_search *search;
    VEC(struct tree_node) nodes;
    VEC(struct sharing) sharings;
    struct map children;
    uint32_t *places; /* by block, its node */
    uint8_t *degrees; /* by block, how many edges hold it, up to 2 */
};

typedef VEC(uint32_t) node_list;

static inline uint32_t tree_resolve(const struct tree *tree, uint32_t node)
{
    struct tree_node *nodes = tree->nodes.items;
    while (nodes[node].merged != node)
        node = nodes[node].merged = nodes[nodes[node].merged].merged;
    return node;
}

static inline uint32_t tree_parent(const struct tree *tree, uint32_t node)
{
    return tree_resolve(tree, tree->nodes.items[node].parent);
}

/* The node at the end of a label's path from `node`, for an edge to `block`. Where the tree is full
 * or too deep, the path ends early. */
uint32_t tree_extend(struct tree *tree, uint32_t node, uint32_t label, uint32_t block);

/* Identifies a node that is not shared among its parent's children. */
uint64_t tree_child_key(const struct tree *tree, uint32_t parent, uint32_t label, string_id type);

/* The name of a block's type, or 0. */
string_id block_type(const struct holder_search *search, uint32_t block);

/* Whether two blocks of no type come from one stack. */
bool blocks_are_akin(const struct holder_search *search, uint32_t first, uint32_t second);

/* Moves each shared node down to where its holders meet. One that turns out to have a single holder
 * becomes a part of that. */
void tree_settle_shared(struct tree *tree);

/* The nodes that are not merged, each after its parent. Sets their depths and heights. */
node_list tree_order(struct tree *tree);

/* Lists a shared node's holders. The caller frees it. */
char *tree_name_shared(struct tree *tree, uint32_t node);

void tree_write_forest(struct tree *tree, struct holder_forest *forest);
