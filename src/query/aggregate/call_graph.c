#include "query/aggregate/call_graph.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/aggregate/paths.h"

#include <string.h>
#include <sys/param.h>

struct candidate {
    struct graph_node node;
    uint32_t place;
    int64_t widest_in, widest_out; /* the sizes of its costliest edges */
    double interest;
};

struct path_costs {
    struct places places;
    struct paths paths;
    int64_t *cumulative; /* by path */
    uint32_t *node_of;   /* by place, or PROFILE_NONE */
    double scale;        /* what thresholds are shares of */
};

typedef VEC(struct graph_edge) edge_list;

/* Joins each node to the nearest one above it in each stack. Calls from no node have PROFILE_NONE
 * for a caller. */
static edge_list find_edges(const struct path_costs *costs)
{
    const struct path *paths = costs->paths.all.items;
    uint32_t *nearest = xcalloc(costs->paths.all.count, sizeof *nearest);
    nearest[0] = PROFILE_NONE;
    uint32_t *groups = xcalloc(costs->paths.all.count, sizeof *groups); /* the edge, plus 1 */
    struct map numbers = {0};
    edge_list edges = {0};
    VEC_RESERVE(edges, costs->places.all.count);
    for (size_t path = 1; path < costs->paths.all.count; path++) {
        uint32_t parent = paths[path].parent;
        uint32_t caller = nearest[parent], callee = costs->node_of[paths[path].place];
        nearest[path] = callee == PROFILE_NONE ? caller : callee;
        if (nearest[path] == caller)
            continue;
        groups[path] = map_number(&numbers, map_pair(caller, callee));
        size_t index = groups[path] - 1;
        if (index == edges.count)
            VEC_PUSH(edges, (struct graph_edge){.caller = caller, .callee = callee});
        edges.items[index].indirect |= parent && costs->node_of[paths[parent].place] != caller;
    }
    int64_t *sums = paths_sum_groups(&costs->paths, groups, edges.count + 1, costs->cumulative);
    for (size_t i = 0; i < edges.count; i++)
        edges.items[i].value = sums[i + 1];
    free(sums);
    map_free(&numbers);
    free(groups);
    free(nearest);
    return edges;
}

/* The cost that is left apart from what flows straight from one caller to one callee. */
static double rate_interest(const struct candidate *candidate)
{
    double value = (double)llabs(candidate->node.value), self = (double)llabs(candidate->node.self);
    double divided = MAX(value - (double)candidate->widest_out, self);
    double met = MAX(value - (double)candidate->widest_in, 0);
    const char *name = candidate->node.place.name;
    /* Callers above `main` are the runtime's, so it is the root that a reader looks for. */
    double landmark = divided + met / 4 + (strcmp(name, "main") == 0 ? value : value / 100);
    /* A bare address is a poor landmark, though its own cost matters as much as any. */
    return 2 * self + (strstr(name, "+0x") ? landmark / 4 : landmark);
}

/* One for each place. Leaves every place a node. */
static struct candidate *rate_places(struct path_costs *costs, const int64_t *values)
{
    size_t count = costs->places.all.count;
    struct candidate *candidates = xcalloc(count, sizeof *candidates);
    int64_t *sums = paths_sum_groups(&costs->paths, NULL, count, costs->cumulative);
    for (uint32_t place = 0; place < count; place++) {
        candidates[place].node =
            (struct graph_node){costs->places.all.items[place], sums[place], 0};
        candidates[place].place = costs->node_of[place] = place;
    }
    free(sums);
    for (size_t row = 0; row < costs->paths.row_count; row++)
        if (costs->paths.of_row[row])
            candidates[costs->paths.all.items[costs->paths.of_row[row]].place].node.self +=
                values[row];

    edge_list edges = find_edges(costs);
    VEC_EACH (edge, edges) {
        struct candidate *callee = &candidates[edge->callee];
        callee->widest_in = MAX(callee->widest_in, llabs(edge->value));
        if (edge->caller == PROFILE_NONE)
            continue;
        struct candidate *caller = &candidates[edge->caller];
        caller->widest_out = MAX(caller->widest_out, llabs(edge->value));
    }
    VEC_FREE(edges);
    for (size_t place = 0; place < count; place++)
        candidates[place].interest = rate_interest(&candidates[place]);
    return candidates;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct graph_node *a = &((const struct candidate *)left)->node;
    const struct graph_node *b = &((const struct candidate *)right)->node;
    return compare_costs(llabs(a->value), &a->place, llabs(b->value), &b->place);
}

static int compare_interests(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = ORDER(b->interest, a->interest);
    return order ? order : compare_sizes(left, right);
}

static void choose_nodes(struct call_graph *graph, struct path_costs *costs, const int64_t *values)
{
    size_t count = costs->places.all.count, kept = 0;
    struct candidate *candidates = rate_places(costs, values);
    qsort(candidates, count, sizeof *candidates, compare_interests);
    for (size_t i = 0; i < count; i++) {
        const struct graph_node *node = &candidates[i].node;
        double size = (double)MAX(llabs(node->value), llabs(node->self));
        costs->node_of[candidates[i].place] = PROFILE_NONE;
        if (size && size >= graph->options.node_threshold * costs->scale &&
            (!graph->options.max_nodes || kept < graph->options.max_nodes)) {
            candidates[kept++] = candidates[i];
        } else {
            graph->other_nodes += size > 0;
            graph->other_self += node->self;
        }
    }
    qsort(candidates, kept, sizeof *candidates, compare_sizes);
    VEC_RESERVE(graph->nodes, kept);
    for (size_t i = 0; i < kept; i++)
        costs->node_of[candidates[i].place] = (uint32_t)VEC_PUSH(graph->nodes, candidates[i].node);
    free(candidates);
}

static int compare_edges(const void *left, const void *right)
{
    const struct graph_edge *a = left, *b = right;
    int order = ORDER(llabs(b->value), llabs(a->value));
    return order ? order : ORDER(map_pair(a->caller, a->callee), map_pair(b->caller, b->callee));
}

/* Grows a tree from the roots, always by the costliest edge that reaches a new node. Each node's
 * costliest caller alone could leave a cycle afloat. The edges are in order. */
static void mark_leading_edges(edge_list edges, size_t node_count)
{
    bool *reached = xcalloc(node_count, sizeof *reached);
    size_t *first_out = xcalloc(node_count, sizeof *first_out);
    for (size_t i = 0; i < node_count; i++)
        first_out[i] = edges.count;
    for (size_t i = edges.count; i--;)
        if (edges.items[i].caller != PROFILE_NONE)
            first_out[edges.items[i].caller] = i;

    for (size_t i = 0; i < edges.count;) {
        struct graph_edge *edge = &edges.items[i++];
        if (reached[edge->callee] || (edge->caller != PROFILE_NONE && !reached[edge->caller]))
            continue;
        edge->leading = reached[edge->callee] = true;
        i = MIN(i, first_out[edge->callee]);
    }
    free(first_out);
    free(reached);
}

/* Edges are chosen in rounds: the ways to the nodes, then the main way on from each, without which
 * it would look like a dead end, then the costliest of the rest. */
enum round { ROUND_LEADING, ROUND_ONWARD, ROUND_REST, ROUND_COUNT };

struct degree {
    size_t in, out;
    bool has_onward;
};

static enum round round_of(const struct call_graph *graph, const struct graph_edge *edge,
                           struct degree *caller)
{
    bool costliest = !caller->has_onward;
    caller->has_onward = true;
    if (edge->leading)
        return ROUND_LEADING;
    bool is_main_way = llabs(edge->value) >= llabs(graph->nodes.items[edge->caller].value) / 4;
    return costliest && is_main_way ? ROUND_ONWARD : ROUND_REST;
}

static bool edge_fits(const struct call_graph *graph, const struct graph_edge *edge,
                      const struct degree *degrees, double scale)
{
    const struct call_graph_options *options = &graph->options;
    size_t degree = MAX(degrees[edge->caller].out, degrees[edge->callee].in);
    return edge->value && (double)llabs(edge->value) >= options->edge_threshold * scale &&
           (!options->max_edges || graph->edges.count < options->max_edges) &&
           (!options->max_degree || degree < options->max_degree);
}

static void choose_edges(struct call_graph *graph, const struct path_costs *costs)
{
    edge_list edges = find_edges(costs), rounds[ROUND_COUNT] = {0};
    qsort(edges.items, edges.count, sizeof *edges.items, compare_edges);
    mark_leading_edges(edges, graph->nodes.count);
    struct degree *degrees = xcalloc(graph->nodes.count, sizeof *degrees);
    VEC_EACH (edge, edges) {
        if (edge->caller == PROFILE_NONE)
            continue;
        enum round round = round_of(graph, edge, &degrees[edge->caller]);
        VEC_PUSH(rounds[round], *edge);
    }

    for (size_t round = 0; round < ROUND_COUNT; round++) {
        VEC_EACH (edge, rounds[round]) {
            if (!edge->leading && !edge_fits(graph, edge, degrees, costs->scale)) {
                graph->other_edges++;
                continue;
            }
            degrees[edge->caller].out++;
            degrees[edge->callee].in++;
            VEC_PUSH(graph->edges, *edge);
        }
        VEC_FREE(rounds[round]);
    }
    free(degrees);
    VEC_FREE(edges);
}

struct call_graph call_graph_build(const struct query *query, struct call_graph_options options)
{
    const int64_t *values = query->metric.values;
    struct path_costs costs = {.places = {.profile = query->profile, .by = options.by},
                               .scale = (double)llabs(query->metric.total)};
    costs.paths = paths_build(query, &costs.places,
                              (struct path_options){.values = values, .merge_repeats = true});
    costs.cumulative = paths_sum_through(&costs.paths, values);
    costs.node_of = xcalloc(costs.places.all.count, sizeof *costs.node_of);

    struct call_graph graph = {.options = options};
    choose_nodes(&graph, &costs, values);
    if (!options.without_edges)
        choose_edges(&graph, &costs);

    free(costs.node_of);
    free(costs.cumulative);
    paths_free(&costs.paths);
    places_free(&costs.places);
    return graph;
}

void call_graph_free(struct call_graph *graph)
{
    VEC_FREE(graph->nodes);
    VEC_FREE(graph->edges);
}
