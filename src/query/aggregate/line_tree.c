#include "query/aggregate/line_tree.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"

#include <math.h>
#include <string.h>

/* Pruning starts gently, at this part of a row's mean share, and doubles until enough is gone. */
#define FIRST_CUT 0.01

struct builder {
    const struct profile *profile;
    struct line_tree_options options;
    struct paths paths;         /* `of_row` goes on with options.stacks */
    struct line_tree_row *rows; /* by row of the profile; their nodes are paths */
    struct line_tree tree;
};

/* By row, whether it counts calls, and so ends in the function whatever is inlined there. */
static bool *find_entries(const struct profile *profile)
{
    const struct profile_column *calls = profile_find_column(profile, METRIC_CALLS);
    const struct profile_column *tail_calls = profile_find_column(profile, METRIC_TAIL_CALLS);
    bool *is_entry = xcalloc(profile->rows.count, sizeof *is_entry);
    for (size_t row = 0; row < profile->rows.count; row++)
        is_entry[row] = column_value(calls, row) || column_value(tail_calls, row);
    return is_entry;
}

/* The stacks of options.stacks are handled as extra rows. */
static struct paths build_paths(const struct profile *profile, struct places *lines,
                                struct line_tree_options options, const bool *is_entry)
{
    struct profile wider = *profile;
    wider.rows.items = NULL;
    wider.rows.count = wider.rows.capacity = 0;
    VEC_EACH (row, profile->rows)
        VEC_PUSH(wider.rows, *row);
    for (size_t i = 0; i < options.stack_count; i++)
        VEC_PUSH(wider.rows, (struct profile_row){.stack = options.stacks[i]});
    struct query all = {.profile = &wider, .row_selected = xcalloc(wider.rows.count, sizeof(bool))};
    memset(all.row_selected, true, wider.rows.count * sizeof(bool));
    all.sites = xcalloc(wider.rows.count, sizeof *all.sites);
    for (size_t row = 0; row < wider.rows.count; row++)
        all.sites[row] = (row < profile->rows.count && is_entry[row]
                              ? outermost_call
                              : innermost_call)(profile, wider.rows.items[row].stack);
    struct paths paths = paths_build(&all, lines, (struct path_options){0});
    free(all.sites);
    free(all.row_selected);
    VEC_FREE(wider.rows);
    return paths;
}

static uint32_t count_folded(const struct query *query, size_t row)
{
    struct call call = innermost_call(query->profile, query->profile->rows.items[row].stack);
    struct call site = row_site(query, row);
    uint32_t steps = 0;
    for (; call.stack != site.stack || call.frame != site.frame; steps++)
        call = caller_of(query->profile, call);
    return steps;
}

double *line_tree_weigh_rows(const struct profile *profile)
{
    double *weights = xcalloc(profile->rows.count, sizeof *weights);
    VEC_EACH (column, profile->columns) {
        double total = 0;
        for (size_t row = 0; row < profile->rows.count; row++)
            total += fabs((double)column->values[row]);
        for (size_t row = 0; total && row < profile->rows.count; row++)
            weights[row] = fmax(weights[row], fabs((double)column->values[row]) / total);
    }
    return weights;
}

/* By path, the weight of the rows that pass through it. Wrappers have none. */
static double *weigh_paths(const struct builder *builder, const uint32_t *sites)
{
    double *by_row = line_tree_weigh_rows(builder->profile);
    double *weights = xcalloc(builder->paths.all.count, sizeof *weights);
    for (size_t row = 0; row < builder->profile->rows.count; row++)
        weights[sites[row]] += by_row[row];
    for (size_t path = builder->paths.all.count; path-- > 1;)
        weights[builder->paths.all.items[path].parent] += weights[path];
    free(by_row);
    return weights;
}

static uint32_t graft(struct paths *paths, struct map *grafts, uint32_t parent, uint32_t place)
{
    uint64_t key = map_pair(parent, place), path = map_get(grafts, key);
    if (!path)
        map_put(grafts, key, path = VEC_PUSH(paths->all, (struct path){parent, place}));
    return (uint32_t)path;
}

/* The way from an anchor to a site's caller: "other", with the user's innermost line if it has one.
 */
static uint32_t graft_callers(struct builder *builder, struct map *grafts, uint32_t anchor,
                              uint32_t site)
{
    struct paths *paths = &builder->paths;
    const bool *is_mine = builder->options.my_lines;
    uint32_t other = builder->options.other_place, own = is_mine ? site : anchor;
    while (own != anchor && !is_mine[paths->all.items[own].place])
        own = paths->all.items[own].parent;
    uint32_t path = graft(paths, grafts, anchor, other);
    if (own == anchor || own == site)
        return path;
    path = graft(paths, grafts, path, paths->all.items[own].place);
    return own == paths->all.items[site].parent ? path : graft(paths, grafts, path, other);
}

/* Cuts the callers that weigh less than `least`, and returns how many distinct rows are left. */
static size_t cut_callers(struct builder *builder, const struct line_tree_row *whole,
                          const uint32_t *sites, const double *weights, double least)
{
    struct paths *paths = &builder->paths;
    uint32_t *anchors = xcalloc(paths->all.count, sizeof *anchors);
    for (uint32_t path = 1; path < paths->all.count; path++)
        anchors[path] = weights[path] >= least ? path : anchors[paths->all.items[path].parent];

    struct map grafts = {0}, ends = {0}, distinct = {0};
    builder->tree.pruned = 0;
    for (size_t i = 0; i < builder->profile->rows.count; i++) {
        struct line_tree_row *row = &builder->rows[i];
        struct path site = paths->all.items[sites[i]];
        *row = whole[i];
        if (anchors[site.parent] != site.parent) {
            uint32_t leaf = paths->all.items[row->node].place;
            row->node = graft_callers(builder, &grafts, anchors[site.parent], sites[i]);
            row->node = graft(paths, &grafts, row->node, site.place);
            row->folded = row->folded > 0;
            if (row->folded)
                row->node = graft(paths, &grafts, row->node, leaf);
            builder->tree.pruned++;
        }
        builder->tree.row_of[i] =
            number_pair(&distinct, number_pair(&ends, row->node, row->folded), row->thread);
    }
    size_t count = distinct.count;
    map_free(&distinct);
    map_free(&ends);
    map_free(&grafts);
    free(anchors);
    return count;
}

static void prune(struct builder *builder)
{
    size_t row_count = builder->profile->rows.count, path_count = builder->paths.all.count;
    struct line_tree_row *whole = xcalloc(row_count, sizeof *whole);
    uint32_t *sites = xcalloc(row_count, sizeof *sites);
    for (size_t row = 0; row < row_count; row++) {
        whole[row] = builder->rows[row];
        sites[row] = whole[row].node;
        for (uint32_t step = 0; step < whole[row].folded; step++)
            sites[row] = builder->paths.all.items[sites[row]].parent;
    }
    double *weights = weigh_paths(builder, sites),
           least = FIRST_CUT / (double)builder->options.max_rows;
    while (cut_callers(builder, whole, sites, weights, least) > builder->options.max_rows &&
           least <= weights[0]) {
        builder->paths.all.count = path_count;
        least *= 2;
    }
    free(weights);
    free(sites);
    free(whole);
}

/* Fills in the nodes from the paths that are in use, and returns each such path's node. */
static uint32_t *order_nodes(struct builder *builder)
{
    const struct paths *paths = &builder->paths;
    size_t count = paths->all.count, row_count = builder->profile->rows.count;
    uint32_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t row = 0; row < paths->row_count; row++)
        sizes[row < row_count ? builder->rows[row].node : paths->of_row[row]] = 1;
    sizes[0] = 1;
    for (size_t path = count; path-- > 1;) {
        uint32_t *parent = &sizes[paths->all.items[path].parent];
        if (sizes[path])
            *parent += sizes[path] + !*parent;
    }

    uint32_t *nodes = xcalloc(count, sizeof *nodes), *next_free = xcalloc(count, sizeof *next_free);
    VEC_RESERVE(builder->tree.nodes, sizes[0]);
    builder->tree.nodes.count = sizes[0];
    builder->tree.nodes.items[0] = paths->all.items[0];
    next_free[0] = 1;
    for (size_t i = 1; i < count; i++) {
        struct path path = paths->all.items[i];
        if (!sizes[i])
            continue;
        nodes[i] = next_free[path.parent];
        next_free[path.parent] += sizes[i];
        next_free[i] = nodes[i] + 1;
        builder->tree.nodes.items[nodes[i]] = (struct path){nodes[path.parent], path.place};
    }
    free(next_free);
    free(sizes);
    return nodes;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return ORDER(a, b);
}

/* Until now `row_of` only tells which rows are one. */
static void order_rows(struct builder *builder, const uint32_t *nodes)
{
    struct line_tree *tree = &builder->tree;
    size_t count = builder->profile->rows.count;
    uint64_t *order = xcalloc(count, sizeof *order);
    for (uint32_t row = 0; row < count; row++)
        order[row] = map_pair(nodes[builder->rows[row].node], row);
    qsort(order, count, sizeof *order, compare_keys);
    uint32_t *numbers = xcalloc(count, sizeof *numbers); /* from 1 */
    for (size_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)order[i], *number = &numbers[tree->row_of[index]];
        struct line_tree_row row = builder->rows[index];
        row.node = nodes[row.node];
        if (!*number)
            *number = (uint32_t)VEC_PUSH(tree->rows, row) + 1;
        tree->row_of[index] = *number - 1;
    }
    free(numbers);
    free(order);
}

struct line_tree line_tree_build(const struct query *query, struct places *lines,
                                 struct line_tree_options options)
{
    const struct profile *profile = query->profile;
    size_t count = profile->rows.count;
    bool *is_entry = find_entries(profile);
    struct builder builder = {
        .profile = profile,
        .options = options,
        .paths = build_paths(profile, lines, options, is_entry),
        .rows = xcalloc(count, sizeof(struct line_tree_row)),
        .tree = {.row_of = xcalloc(count, sizeof(uint32_t)),
                 .node_of_stack = xcalloc(options.stack_count, sizeof(uint32_t))},
    };
    for (uint32_t row = 0; row < count; row++) {
        builder.rows[row] =
            (struct line_tree_row){profile->rows.items[row].thread, builder.paths.of_row[row],
                                   is_entry[row] ? 0 : count_folded(query, row)};
        builder.tree.row_of[row] = row;
    }
    free(is_entry);
    if (options.max_rows && count > options.max_rows)
        prune(&builder);
    uint32_t *nodes = order_nodes(&builder);
    order_rows(&builder, nodes);
    for (size_t i = 0; i < options.stack_count; i++)
        builder.tree.node_of_stack[i] = nodes[builder.paths.of_row[count + i]];
    free(nodes);
    free(builder.rows);
    paths_free(&builder.paths);
    return builder.tree;
}

void line_tree_free(struct line_tree *tree)
{
    VEC_FREE(tree->nodes);
    VEC_FREE(tree->rows);
    free(tree->row_of);
    free(tree->node_of_stack);
}
