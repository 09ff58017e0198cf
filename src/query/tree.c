#include "query/tree.h"

#include "base/memory.h"
#include "query/paths.h"

/* The part of a node's cost that is at one path. Among callees a node has one; among callers, one
 * for each stack. */
struct strand {
    uint32_t path, place;
    int64_t value;
};

typedef VEC(struct strand) strand_list;

/* The strands that share a place. */
struct branch {
    const struct place *place;
    int64_t value;
    const struct strand *strands;
    size_t strand_count;
};

struct builder {
    struct tree_options options;
    int64_t total;
    struct places places;
    struct paths paths;
    int64_t *sums;                        /* by path; with its continuations among callees */
    uint32_t *first_child, *next_sibling; /* by path; 0 for none */
};

static void add_strand(const struct builder *builder, strand_list *strands, uint32_t path,
                       int64_t value)
{
    if (path && value)
        VEC_PUSH(*strands, (struct strand){path, builder->paths.all.items[path].place, value});
}

static void add_callees(const struct builder *builder, strand_list *strands, uint32_t path)
{
    for (uint32_t child = builder->first_child[path]; child; child = builder->next_sibling[child])
        add_strand(builder, strands, child, builder->sums[child]);
}

static strand_list follow(const struct builder *builder, const struct branch *branch)
{
    strand_list next = {0};
    for (size_t i = 0; i < branch->strand_count; i++) {
        const struct strand *strand = &branch->strands[i];
        if (builder->options.callers)
            add_strand(builder, &next, builder->paths.all.items[strand->path].parent,
                       strand->value);
        else
            add_callees(builder, &next, strand->path);
    }
    return next;
}

static int compare_strands(const void *left, const void *right)
{
    const struct strand *a = left, *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return compare_costs(a->value, a->place, b->value, b->place);
}

/* Gives a node the children that `strands` lead to, and frees those. */
static void grow(const struct builder *builder, struct tree_node *node, strand_list strands,
                 size_t depth)
{
    node->self = node->value;
    node->at_max_depth = depth == builder->options.max_depth;
    if (!strands.count)
        return;

    qsort(strands.items, strands.count, sizeof *strands.items, compare_strands);
    VEC(struct branch) branches = {0};
    for (size_t i = 0; i < strands.count; i++) {
        const struct strand *strand = &strands.items[i];
        if (i == 0 || strand[-1].place != strand->place)
            VEC_PUSH(branches,
                     (struct branch){&builder->places.all.items[strand->place], 0, strand, 0});
        branches.items[branches.count - 1].value += strand->value;
        branches.items[branches.count - 1].strand_count++;
        node->self -= strand->value;
    }
    qsort(branches.items, branches.count, sizeof *branches.items, compare_branches);

    node->children = xcalloc(branches.count, sizeof *node->children);
    VEC_EACH (branch, branches) {
        if (node->at_max_depth ||
            share_of(branch->value, builder->total) < builder->options.threshold) {
            node->other_count++;
            node->other_value += branch->value;
        } else {
            struct tree_node *child = &node->children[node->child_count++];
            *child = (struct tree_node){.place = *branch->place, .value = branch->value};
            grow(builder, child, follow(builder, branch), depth + 1);
        }
    }
    VEC_FREE(branches);
    VEC_FREE(strands);
}

static strand_list start_at_leaves(const struct builder *builder)
{
    strand_list strands = {0};
    for (uint32_t path = 1; path < builder->paths.all.count; path++)
        add_strand(builder, &strands, path, builder->sums[path]);
    return strands;
}

static strand_list start_at_root(struct builder *builder)
{
    size_t count = builder->paths.all.count;
    paths_accumulate(&builder->paths, builder->sums);
    builder->first_child = xcalloc(count, sizeof(uint32_t));
    builder->next_sibling = xcalloc(count, sizeof(uint32_t));
    for (uint32_t path = 1; path < count; path++) {
        uint32_t *first = &builder->first_child[builder->paths.all.items[path].parent];
        builder->next_sibling[path] = *first;
        *first = path;
    }
    strand_list strands = {0};
    add_callees(builder, &strands, 0);
    return strands;
}

struct tree_node tree_build(const struct query *query, struct tree_options options)
{
    const int64_t *values = query->metric.values;
    struct builder builder = {
        .options = options,
        .total = query->metric.total,
        .places = {.profile = query->profile, .by = options.by},
    };
    builder.paths = paths_build(query, &builder.places, (struct path_options){values, true});
    builder.sums = paths_sum_rows(&builder.paths, values);

    struct tree_node root = {.place = {.name = "[total]", .file = "", .module = ""},
                             .value = builder.total};
    grow(&builder, &root, options.callers ? start_at_leaves(&builder) : start_at_root(&builder), 0);

    free(builder.next_sibling);
    free(builder.first_child);
    free(builder.sums);
    paths_free(&builder.paths);
    places_free(&builder.places);
    return root;
}

void tree_free(struct tree_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        tree_free(&node->children[i]);
    free(node->children);
}
