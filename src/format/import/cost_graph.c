#include "format/import/cost_graph.h"

#include "base/memory.h"
#include "format/import/flow.h"

#include <sys/param.h>

enum {
    GRAINS = 20000,   /* in the total */
    MAX_DEPTH = 2048, /* of recursion here; from there on a share takes the shortest way */
    MAX_STEPS = 1 << 30,
};

/* The heaviest stack that called a node. */
struct home {
    uint32_t stack;
    double share;
};

struct spreader {
    const struct cost_graph *graph;
    struct builder *builder;
    struct home *homes;   /* by node */
    uint32_t *running;    /* by function: how often it is on the current stack */
    struct channel **via; /* by node: how the current search came to it */
    VEC(uint32_t) queue;
    VEC(struct channel *) way;
    int64_t steps; /* that may still be taken */
    size_t depth;

    struct flow flow;
    uint32_t metric;
    int64_t grain;
};

static bool may_go_on(struct spreader *spreader)
{
    if (spreader->steps <= 0)
        spreader->builder->refusal = "its calls are too entangled: stacks take over 2^30 steps";
    return !spreader->builder->refusal;
}

/* Returns the stack that leads through the channel. */
static uint32_t use(struct spreader *spreader, struct channel *channel, uint32_t stack,
                    int64_t amount)
{
    struct builder *builder = spreader->builder;
    channel->left -= amount;
    if (channel->location == PROFILE_NONE)
        return stack;
    stack = builder_stack(builder, stack, channel->location);
    if (channel->to == PROFILE_NONE) {
        uint32_t thread = spreader->graph->nodes.items[channel->from].thread;
        builder_add(builder, builder_row(builder, thread, stack), spreader->metric,
                    (uint64_t)amount);
    }
    return stack;
}

/* Breadth first. Since the flow is balanced, cost that has reached a node has an end to go to. */
static struct channel *find_nearest_end(struct spreader *spreader, uint32_t start)
{
    spreader->queue.count = 0;
    VEC_PUSH(spreader->queue, start);
    for (size_t i = 0;; i++) {
        const struct flow_node *node = &spreader->flow.nodes[spreader->queue.items[i]];
        spreader->steps -= node->onward.end - node->loops.first;
        for (struct channel *channel = node->loops.first; channel < node->onward.end; channel++) {
            if (channel->left && channel->to == PROFILE_NONE)
                return channel;
            if (channel->left && channel->to != start && !spreader->via[channel->to]) {
                spreader->via[channel->to] = channel;
                VEC_PUSH(spreader->queue, channel->to);
            }
        }
    }
}

/* Returns how much of `amount` that way had room for. */
static int64_t take_shortest_way(struct spreader *spreader, uint32_t node, uint32_t stack,
                                 int64_t amount)
{
    for (struct channel *channel = find_nearest_end(spreader, node); channel;
         channel = spreader->via[channel->from]) {
        amount = MIN(amount, channel->left);
        VEC_PUSH(spreader->way, channel);
    }
    while (spreader->way.count)
        stack = use(spreader, spreader->way.items[--spreader->way.count], stack, amount);
    VEC_EACH (visited, spreader->queue)
        spreader->via[*visited] = NULL;
    return amount;
}

static void spread(struct spreader *spreader, uint32_t node, uint32_t stack, int64_t amount);

static int64_t send(struct spreader *spreader, struct channel *channel, uint32_t stack,
                    int64_t amount)
{
    amount = MIN(amount, channel->left);
    if (!amount)
        return 0;
    stack = use(spreader, channel, stack, amount);
    if (channel->to != PROFILE_NONE)
        spread(spreader, channel->to, stack, amount);
    return amount;
}

/* A first call belongs on a stack without the function, and a repeat on one with it. */
static bool is_open(const struct spreader *spreader, const struct channel *channel, bool strictly)
{
    if (!channel->left || channel->to == PROFILE_NONE)
        return channel->left;
    const struct graph_node *callee = &spreader->graph->nodes.items[channel->to];
    bool is_running = spreader->running[callee->function];
    return callee->is_repeat ? is_running || !strictly : !is_running;
}

/* Returns what was left over. */
static int64_t share_out(struct spreader *spreader, struct channels channels, bool strictly,
                         uint32_t stack, int64_t amount)
{
    int64_t room = 0, whole = amount;
    spreader->steps -= channels.end - channels.first;
    for (const struct channel *channel = channels.first; channel < channels.end; channel++)
        room += is_open(spreader, channel, strictly) ? channel->left : 0;
    for (struct channel *channel = channels.first; room && channel < channels.end; channel++) {
        if (!is_open(spreader, channel, strictly))
            continue;
        int64_t share = (int64_t)((__int128_t)MIN(whole, room) * channel->left / room);
        if (share >= spreader->grain)
            amount -= send(spreader, channel, stack, MIN(share, amount));
    }
    return amount;
}

/* Likewise. */
static int64_t fill(struct spreader *spreader, struct channels *channels, bool strictly,
                    uint32_t stack, int64_t amount)
{
    while (channels->first < channels->end && !channels->first->left)
        channels->first++;
    if (amount > spreader->grain)
        amount = share_out(spreader, *channels, strictly, stack, amount);
    for (struct channel *channel = channels->first; amount && channel < channels->end; channel++) {
        spreader->steps--;
        if (is_open(spreader, channel, strictly))
            amount -= send(spreader, channel, stack, amount);
    }
    return amount;
}

/* Loops go first: they bring the cost back, so later there might be none left to go round them. */
static void spread(struct spreader *spreader, uint32_t node, uint32_t stack, int64_t amount)
{
    if (!may_go_on(spreader))
        return;
    double share = (double)amount / (double)MAX(spreader->flow.total, 1);
    if (share > spreader->homes[node].share)
        spreader->homes[node] = (struct home){stack, share};
    struct flow_node *ways = &spreader->flow.nodes[node];
    uint32_t *running = &spreader->running[spreader->graph->nodes.items[node].function];
    ++*running;
    if (++spreader->depth < MAX_DEPTH) {
        for (int strictly = 1; strictly >= 0; strictly--) {
            amount = fill(spreader, &ways->loops, strictly, stack, amount);
            amount = fill(spreader, &ways->onward, strictly, stack, amount);
        }
    }
    while (amount && may_go_on(spreader))
        amount -= take_shortest_way(spreader, node, stack, amount);
    spreader->depth--;
    --*running;
}

static void add_event(struct spreader *spreader, const struct graph_event *event)
{
    spreader->flow = flow_build(spreader->graph, event, &spreader->steps);
    spreader->metric = event->metric;
    spreader->grain = spreader->flow.total / GRAINS + 1;
    for (uint32_t node = 0; node < spreader->graph->nodes.count; node++)
        if (spreader->flow.nodes[node].source)
            spread(spreader, node, 0, spreader->flow.nodes[node].source);
    flow_free(&spreader->flow);
}

static void add_calls(struct spreader *spreader, uint32_t metric)
{
    struct builder *builder = spreader->builder;
    VEC_EACH (arc, spreader->graph->arcs) {
        if (!arc->calls)
            continue;
        uint32_t site = builder_stack(builder, spreader->homes[arc->from].stack, arc->location);
        uint32_t row = builder_row(builder, spreader->graph->nodes.items[arc->from].thread,
                                   builder_stack(builder, site, arc->entry));
        builder_add(builder, row, metric, arc->calls);
    }
}

void cost_graph_add_stacks(const struct cost_graph *graph, uint32_t calls_metric,
                           struct builder *builder)
{
    struct spreader spreader = {
        .graph = graph,
        .builder = builder,
        .homes = xcalloc(graph->nodes.count, sizeof *spreader.homes),
        .running = xcalloc(graph->function_count + 1, sizeof *spreader.running),
        .via = xcalloc(graph->nodes.count, sizeof(struct channel *)),
        .steps = MAX_STEPS,
    };
    for (size_t i = 0; i < graph->events.count && may_go_on(&spreader); i++) {
        add_event(&spreader, &graph->events.items[i]);
        if (!i && calls_metric != PROFILE_NONE)
            add_calls(&spreader, calls_metric);
    }
    VEC_FREE(spreader.queue);
    VEC_FREE(spreader.way);
    free(spreader.via);
    free(spreader.running);
    free(spreader.homes);
}

void cost_graph_free(struct cost_graph *graph)
{
    VEC_EACH (event, graph->events)
        VEC_FREE(event->costs);
    VEC_FREE(graph->events);
    VEC_FREE(graph->nodes);
    VEC_FREE(graph->arcs);
}
