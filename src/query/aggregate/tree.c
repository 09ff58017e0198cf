#include "query/aggregate/tree.h"

#include "base/memory.h"
#include "query/aggregate/paths.h"

/* The part of a node's cost that is at one path. Among callees a node has one; among callers, one
 * for each stack. */
struct strand {
    uint32_t path, place;
    int64_t value;
    size_t next; /* of its branch, plus 1 */
};

typedef VEC(struct strand) strand_list;

/* The strands that share a place. */
struct branch {
    const struct place *place;
    int64_t value;
    size_t first; /* plus 1 */
};

struct tree_maker {
    struct tree_options options;
    int64_t total;
    struct places places;
    struct paths paths;
    int64_t *sums;                        /* by path, with its continuations; for callees */
    uint32_t *first_child, *next_sibling; /* by path; 0 for none */
    size_t *branch_of_place;              /* plus 1; all 0 outside find_branches */
};

static void add_strand(const struct tree_maker *maker, strand_list *strands, uint32_t path,
                       int64_t value)
{
    if (path && value)
        VEC_PUSH(*strands, (struct strand){path, maker->paths.all.items[path].place, value, 0});
}

static void add_callees(const struct tree_maker *maker, strand_list *strands, uint32_t path)
{
    for (uint32_t child = maker->first_child[path]; child; child = maker->next_sibling[child])
        add_strand(maker, strands, child, maker->sums[child]);
}

static strand_list follow(const struct tree_maker *maker, const struct strand *strands,
                          const struct branch *branch)
{
    strand_list next = {0};
    for (size_t i = branch->first; i; i = strands[i - 1].next) {
        const struct strand *strand = &strands[i - 1];
        if (maker->options.callers)
            add_strand(maker, &next, maker->paths.all.items[strand->path].parent, strand->value);
        else
            add_callees(maker, &next, strand->path);
    }
    return next;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return compare_costs(a->value, a->place, b->value, b->place);
}

typedef VEC(struct branch) branch_list;

/* The costliest first. There must be strands. */
static branch_list find_branches(const struct tree_maker *maker, strand_list strands)
{
    branch_list branches = {0};
    VEC_RESERVE(branches, 1);
    for (size_t i = 0; i < strands.count; i++) {
        struct strand *strand = &strands.items[i];
        size_t *number = &maker->branch_of_place[strand->place];
        if (!*number)
            *number = 1 + VEC_PUSH(branches,
                                   (struct branch){&maker->places.all.items[strand->place], 0, 0});
        struct branch *branch = &branches.items[*number - 1];
        branch->value += strand->value;
        strand->next = branch->first;
        branch->first = i + 1;
    }
    VEC_EACH (branch, branches)
        maker->branch_of_place[branch->place - maker->places.all.items] = 0;
    qsort(branches.items, branches.count, sizeof *branches.items, compare_branches);
    return branches;
}

/* Gives a node the children that `strands` lead to, and frees those. */
static void grow(const struct tree_maker *maker, struct tree_node *node, strand_list strands,
                 size_t depth)
{
    node->self = node->value;
    node->at_max_depth = depth == maker->options.max_depth;
    if (!strands.count)
        return;

    branch_list branches = find_branches(maker, strands);
    node->children = xcalloc(branches.count, sizeof *node->children);
    VEC_EACH (branch, branches) {
        node->self -= branch->value;
        if (node->at_max_depth ||
            share_of(branch->value, maker->total) < maker->options.threshold) {
            node->other_count++;
            node->other_value += branch->value;
        } else {
            struct tree_node *child = &node->children[node->child_count++];
            *child = (struct tree_node){.place = *branch->place, .value = branch->value};
            grow(maker, child, follow(maker, strands.items, branch), depth + 1);
        }
    }
    VEC_FREE(branches);
    VEC_FREE(strands);
}

static strand_list start_at_leaves(const struct tree_maker *maker, const int64_t *values)
{
    strand_list strands = {0};
    for (size_t row = 0; row < maker->paths.row_count; row++)
        add_strand(maker, &strands, maker->paths.of_row[row], values[row]);
    return strands;
}

static strand_list start_at_root(struct tree_maker *maker, const int64_t *values)
{
    free(maker->sums);
    maker->sums = paths_sum_through(&maker->paths, values);
    strand_list strands = {0};
    add_callees(maker, &strands, 0);
    return strands;
}

static void link_callees(struct tree_maker *maker)
{
    size_t count = maker->paths.all.count;
    maker->first_child = xcalloc(count, sizeof(uint32_t));
    maker->next_sibling = xcalloc(count, sizeof(uint32_t));
    for (uint32_t path = 1; path < count; path++) {
        uint32_t *first = &maker->first_child[maker->paths.all.items[path].parent];
        maker->next_sibling[path] = *first;
        *first = path;
    }
}

struct tree_maker *tree_maker_new(const struct query *query, struct tree_options options,
                                  const int64_t *values)
{
    struct tree_maker *maker = xmalloc(sizeof *maker);
    *maker = (struct tree_maker){options, .places = {.profile = query->profile, .by = options.by}};
    maker->paths = paths_build(query, &maker->places, (struct path_options){values, true});
    maker->branch_of_place = xcalloc(maker->places.all.count, sizeof(size_t));
    if (!options.callers)
        link_callees(maker);
    return maker;
}

struct tree_node tree_maker_build(struct tree_maker *maker, const struct metric *metric)
{
    maker->total = metric->total;
    struct tree_node root = {.place = {.name = "[total]", .file = "", .module = ""},
                             .value = maker->total};
    grow(maker, &root,
         maker->options.callers ? start_at_leaves(maker, metric->values)
                                : start_at_root(maker, metric->values),
         0);
    return root;
}

void tree_maker_free(struct tree_maker *maker)
{
    free(maker->branch_of_place);
    free(maker->next_sibling);
    free(maker->first_child);
    free(maker->sums);
    paths_free(&maker->paths);
    places_free(&maker->places);
    free(maker);
}

struct tree_node tree_build(const struct query *query, struct tree_options options)
{
    struct tree_maker *maker = tree_maker_new(query, options, query->metric.values);
    struct tree_node root = tree_maker_build(maker, &query->metric);
    tree_maker_free(maker);
    return root;
}

void tree_free(struct tree_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        tree_free(&node->children[i]);
    free(node->children);
}

static void add_calls(struct tree_node *node, const struct place *parent,
                      const struct call_figures *figures, bool of_callers)
{
    node->calls = of_callers && parent ? call_figures_between(figures, &node->place, parent)
                                       : call_figures_between(figures, parent, &node->place);
    /* What the notes say is about the callee. */
    if (of_callers && parent && !node->calls.calls)
        node->calls.state = CALLS_UNKNOWN;
    for (size_t i = 0; i < node->child_count; i++)
        add_calls(&node->children[i], &node->place, figures, of_callers);
}

void tree_add_calls(struct tree_node *root, const struct call_figures *figures, bool of_callers)
{
    for (size_t i = 0; figures && i < root->child_count; i++)
        add_calls(&root->children[i], NULL, figures, of_callers);
}
