#include "query/call_graph.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/path_groups.h"

#include <string.h>
#include <sys/param.h>

struct candidate {
    struct graph_node node;
    uint32_t place;
    int64_t widest_in, widest_out; /* the sizes of its costliest edges */
    double interest;
};

struct survey {
    struct places places;
    struct paths paths;
    int64_t *cumulative; /* by path */
    uint32_t *node_of;   /* by place, or PROFILE_NONE */
    double scale;        /* what thresholds are shares of */
};

typedef VEC(struct graph_edge) edge_list;

/* Joins each node to the nearest one above it in each stack. Calls from no node have PROFILE_NONE
 * for a caller. */
static edge_list find_edges(const struct survey *survey)
{
    const struct path *paths = survey->paths.all.items;
    uint32_t *nearest = xcalloc(survey->paths.all.count, sizeof *nearest);
    nearest[0] = PROFILE_NONE;
    struct path_groups groups = path_groups_begin(&survey->paths);
    edge_list edges = {0};
    VEC_RESERVE(edges, survey->places.all.count);
    for (size_t path = 1; path < survey->paths.all.count; path++) {
        uint32_t parent = paths[path].parent;
        uint32_t caller = nearest[parent], callee = survey->node_of[paths[path].place];
        nearest[path] = callee == PROFILE_NONE ? caller : callee;
        if (nearest[path] == caller)
            continue;
        size_t index = path_groups_put(&groups, path, map_pair(caller, callee)) - 1;
        if (index == edges.count)
            VEC_PUSH(edges, (struct graph_edge){.caller = caller, .callee = callee});
        edges.items[index].indirect |= parent && survey->node_of[paths[parent].place] != caller;
    }
    int64_t *sums = path_groups_sum(&groups, survey->cumulative);
    for (size_t i = 0; i < edges.count; i++)
        edges.items[i].value = sums[i + 1];
    free(sums);
    path_groups_free(&groups);
    free(nearest);
    return edges;
}

/* What does not just come from one caller and go on to one callee. */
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
static struct candidate *rate_places(struct survey *survey, const int64_t *values)
{
    size_t count = survey->places.all.count;
    struct candidate *candidates = xcalloc(count, sizeof *candidates);
    for (uint32_t place = 0; place < count; place++) {
        candidates[place].node.place = survey->places.all.items[place];
        candidates[place].place = survey->node_of[place] = place;
    }
    int64_t *own = paths_sum_rows(&survey->paths, values);
    bool *outermost = paths_find_outermost(&survey->paths, count);
    for (size_t path = 1; path < survey->paths.all.count; path++) {
        struct graph_node *node = &candidates[survey->paths.all.items[path].place].node;
        node->self += own[path];
        node->value += outermost[path] ? survey->cumulative[path] : 0;
    }
    free(outermost);
    free(own);

    edge_list edges = find_edges(survey);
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

static void choose_nodes(struct call_graph *graph, struct survey *survey, const int64_t *values)
{
    size_t count = survey->places.all.count, kept = 0;
    struct candidate *candidates = rate_places(survey, values);
    qsort(candidates, count, sizeof *candidates, compare_interests);
    for (size_t i = 0; i < count; i++) {
        const struct graph_node *node = &candidates[i].node;
        double size = (double)MAX(llabs(node->value), llabs(node->self));
        survey->node_of[candidates[i].place] = PROFILE_NONE;
        if (size && size >= graph->options.node_threshold * survey->scale &&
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
        survey->node_of[candidates[i].place] = (uint32_t)VEC_PUSH(graph->nodes, candidates[i].node);
    free(candidates);
}

static int compare_edges(const void *left, const void *right)
{
    const struct graph_edge *a = left, *b = right;
    if (llabs(a->value) != llabs(b->value))
        return llabs(a->value) > llabs(b->value) ? -1 : 1;
    uint64_t a_ends = map_pair(a->caller, a->callee), b_ends = map_pair(b->caller, b->callee);
    return ORDER(a_ends, b_ends);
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

static void choose_edges(struct call_graph *graph, const struct survey *survey)
{
    edge_list edges = find_edges(survey), rounds[ROUND_COUNT] = {0};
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
            if (!edge->leading && !edge_fits(graph, edge, degrees, survey->scale)) {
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

static struct call_graph build(const struct query *query, struct call_graph_options options,
                               bool edges)
{
    const int64_t *values = query->metric.values;
    struct survey survey = {.places = {.profile = query->profile, .by = options.by},
                            .scale = (double)llabs(query->metric.total)};
    survey.paths = paths_build(query, &survey.places,
                               (struct path_options){.values = values, .merge_repeats = true});
    survey.cumulative = paths_sum_rows(&survey.paths, values);
    paths_accumulate(&survey.paths, survey.cumulative);
    survey.node_of = xcalloc(survey.places.all.count, sizeof *survey.node_of);

    struct call_graph graph = {.options = options};
    choose_nodes(&graph, &survey, values);
    if (edges)
        choose_edges(&graph, &survey);

    free(survey.node_of);
    free(survey.cumulative);
    paths_free(&survey.paths);
    places_free(&survey.places);
    return graph;
}

struct call_graph call_graph_build(const struct query *query, struct call_graph_options options)
{
    return build(query, options, true);
}

struct call_graph call_graph_build_nodes(const struct query *query,
                                         struct call_graph_options options)
{
    return build(query, options, false);
}

void call_graph_free(struct call_graph *graph)
{
    VEC_FREE(graph->nodes);
    VEC_FREE(graph->edges);
}
