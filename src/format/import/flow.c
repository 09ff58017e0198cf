#include "format/import/cost_graph.h"

#include "base/memory.h"
#include "base/order.h"

#include <sys/param.h>

static int compare_channels(const void *a, const void *b)
{
    const struct channel *left = a, *right = b;
    if (left->from != right->from)
        return ORDER(left->from, right->from);
    if (left->is_loop != right->is_loop)
        return left->is_loop ? -1 : 1;
    if (left->left != right->left)
        return ORDER(right->left, left->left);
    return left->to != right->to ? ORDER(left->to, right->to)
                                 : ORDER(left->location, right->location);
}

static void group_channels(struct flow *flow, size_t node_count)
{
    VEC_RESERVE(flow->channels, 1);
    struct channel *at = flow->channels.items, *end = at + flow->channels.count;
    qsort(at, flow->channels.count, sizeof *at, compare_channels);
    for (size_t i = 0; i < node_count; i++) {
        struct flow_node *node = &flow->nodes[i];
        for (node->loops.first = at; at < end && at->from == i && at->is_loop;)
            at++;
        for (node->loops.end = node->onward.first = at; at < end && at->from == i;)
            at++;
        node->onward.end = at;
    }
}

enum visit { UNSEEN, ON_PATH, FINISHED };

/* A depth-first search. Each node on the path is left by the channel that it has reached. */
struct search {
    const struct cost_graph *graph;
    const struct flow *flow;
    bool repeats_only;
    enum visit *visits;
    struct channel **reached;
    VEC(uint32_t) path;
    int64_t steps;
};

/* Takes the cycle's narrowest cost off all its channels, and backs up to the first empty one. */
static void cancel_cycle(struct search *search, uint32_t start)
{
    const uint32_t *path = search->path.items;
    size_t first = search->path.count, kept = search->path.count;
    int64_t narrowest = INT64_MAX;
    do
        first--, narrowest = MIN(narrowest, search->reached[path[first]]->left);
    while (path[first] != start);
    search->steps -= (int64_t)(search->path.count - first);
    for (size_t i = search->path.count; i-- > first;)
        if (!(search->reached[path[i]]->left -= narrowest))
            kept = i + 1;
    while (search->path.count > kept)
        search->visits[path[--search->path.count]] = UNSEEN;
}

static void enter(struct search *search, uint32_t node)
{
    search->visits[node] = ON_PATH;
    VEC_PUSH(search->path, node);
}

static void advance(struct search *search)
{
    uint32_t node = search->path.items[search->path.count - 1];
    const struct channel *channel = search->reached[node];
    if (channel == search->flow->nodes[node].onward.end) {
        search->visits[node] = FINISHED;
        search->path.count--;
    } else if (!channel->left || channel->to == PROFILE_NONE ||
               search->visits[channel->to] == FINISHED ||
               (search->repeats_only && !search->graph->nodes.items[channel->to].is_repeat)) {
        search->reached[node]++;
    } else if (search->visits[channel->to] == ON_PATH) {
        cancel_cycle(search, channel->to);
    } else {
        enter(search, channel->to);
    }
}

static void cancel_cycles(const struct cost_graph *graph, struct flow *flow, bool repeats_only,
                          int64_t *steps)
{
    size_t count = graph->nodes.count;
    struct search search = {graph,
                            flow,
                            repeats_only,
                            xcalloc(count, sizeof *search.visits),
                            xcalloc(count, sizeof(struct channel *)),
                            .steps = *steps};
    for (size_t i = 0; i < count; i++)
        search.reached[i] = flow->nodes[i].onward.first;
    for (uint32_t i = 0; i < count && search.steps > 0; i++) {
        if (search.visits[i] == UNSEEN)
            enter(&search, i);
        while (search.path.count && search.steps > 0)
            advance(&search);
    }
    *steps = search.steps;
    VEC_FREE(search.path);
    free(search.reached);
    free(search.visits);
}

/* Moves the cost that runs in cycles to channels of its own. */
static void split_loops(const struct cost_graph *graph, struct flow *flow, int64_t *steps)
{
    size_t count = flow->channels.count;
    int64_t *before = xcalloc(count, sizeof *before);
    for (size_t i = 0; i < count; i++)
        before[i] = flow->channels.items[i].left;
    cancel_cycles(graph, flow, false, steps);
    for (size_t i = 0; i < count; i++) {
        struct channel loop = flow->channels.items[i];
        loop.left = before[i] - loop.left;
        loop.is_loop = true;
        if (loop.left)
            VEC_PUSH(flow->channels, loop);
    }
    free(before);
}

struct flow flow_build(const struct cost_graph *graph, const struct graph_event *event,
                       int64_t *steps)
{
    struct flow flow = {.nodes = xcalloc(graph->nodes.count, sizeof *flow.nodes)};
    for (size_t i = 0; i < event->costs.count; i++) {
        const struct graph_arc *arc = &graph->arcs.items[i];
        int64_t cost = event->costs.items[i];
        if (!cost || arc->from == arc->to)
            continue;
        VEC_PUSH(flow.channels, (struct channel){arc->from, arc->to, arc->location, false, cost});
        flow.nodes[arc->from].source += cost;
        if (arc->to == PROFILE_NONE)
            flow.total += cost;
        else
            flow.nodes[arc->to].source -= cost;
    }
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        int64_t *source = &flow.nodes[i].source;
        if (*source < 0)
            VEC_PUSH(flow.channels,
                     (struct channel){i, PROFILE_NONE, PROFILE_NONE, false, -*source});
        *source = MAX(*source, 0);
    }
    group_channels(&flow, graph->nodes.count);
    /* Going round among repeats adds no function to a stack. */
    cancel_cycles(graph, &flow, true, steps);
    split_loops(graph, &flow, steps);
    group_channels(&flow, graph->nodes.count);
    return flow;
}

void flow_free(struct flow *flow)
{
    VEC_FREE(flow->channels);
    free(flow->nodes);
}
