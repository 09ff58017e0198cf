#include "format/import/cost_graph.h"

#include "base/memory.h"

#include <math.h>
#include <sys/param.h>

enum {
    GRAINS = 20000,   /* in the total */
    MAX_DEPTH = 2048, /* of recursion here; from there on a share takes the shortest way */
    /* What an event may take, in looks at a channel. Real graphs need about a tenth. */
    BASE_STEPS = 1 << 26,
    STEPS_PER_ARC = 128,
    STEPS_PER_STACK = 16,
};

/* The heaviest stack that called a node. */
struct home {
    uint32_t stack;
    int64_t amount;
};

struct function {
    uint32_t running; /* how often it is on the current stack */
    __int128_t total; /* of the stacks that it is on */
};

struct spreader {
    const struct cost_graph *graph;
    struct builder *builder;
    struct home *homes; /* by node */
    struct function *functions;
    struct channel **via; /* by node: how the current search came to it */
    VEC(uint32_t) queue;
    VEC(struct channel *) way;
    int64_t steps; /* that may still be taken */
    size_t depth;

    struct flow flow;
    uint32_t metric;
    int64_t grain;
};

static bool may_go_on(const struct spreader *spreader)
{
    return spreader->steps > 0 && !spreader->builder->refusal;
}

static struct function *function_of(const struct spreader *spreader, uint32_t node)
{
    return &spreader->functions[spreader->graph->nodes.items[node].function];
}

static void enter(struct spreader *spreader, uint32_t node, int64_t amount)
{
    struct function *function = function_of(spreader, node);
    if (!function->running++)
        function->total += amount;
}

/* Returns the stack that leads through the channel. */
static uint32_t use(struct spreader *spreader, struct channel *channel, uint32_t stack,
                    int64_t amount)
{
    struct builder *builder = spreader->builder;
    channel->left -= amount;
    spreader->steps -= STEPS_PER_STACK;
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
    for (size_t i = spreader->way.count; i--;) {
        enter(spreader, spreader->way.items[i]->from, amount);
        stack = use(spreader, spreader->way.items[i], stack, amount);
    }
    while (spreader->way.count)
        function_of(spreader, spreader->way.items[--spreader->way.count]->from)->running--;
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
enum kind { END = 1, FIRST_CALL = 2, REPEAT = 4, STRAY_REPEAT = 8 };

static bool is_open(const struct spreader *spreader, const struct channel *channel, unsigned kinds)
{
    if (!channel->left || channel->to == PROFILE_NONE)
        return channel->left && kinds & END;
    const struct graph_node *callee = &spreader->graph->nodes.items[channel->to];
    if (spreader->functions[callee->function].running)
        return callee->is_repeat && kinds & REPEAT;
    return kinds & (callee->is_repeat ? STRAY_REPEAT : FIRST_CALL);
}

/* Returns what was left over. */
static int64_t share_out(struct spreader *spreader, struct channels channels, unsigned kinds,
                         uint32_t stack, int64_t amount)
{
    int64_t room = 0, whole = amount;
    spreader->steps -= channels.end - channels.first;
    for (const struct channel *channel = channels.first; channel < channels.end; channel++)
        room += is_open(spreader, channel, kinds) ? channel->left : 0;
    for (struct channel *channel = channels.first; room && channel < channels.end; channel++) {
        if (!is_open(spreader, channel, kinds))
            continue;
        int64_t share = (int64_t)((__int128_t)MIN(whole, room) * channel->left / room);
        if (share >= spreader->grain)
            amount -= send(spreader, channel, stack, MIN(share, amount));
    }
    return amount;
}

/* Likewise. */
static int64_t fill(struct spreader *spreader, struct channels *channels, unsigned kinds,
                    uint32_t stack, int64_t amount)
{
    while (channels->first < channels->end && !channels->first->left)
        channels->first++;
    if (amount > spreader->grain)
        amount = share_out(spreader, *channels, kinds, stack, amount);
    for (struct channel *channel = channels->first; amount && channel < channels->end; channel++) {
        spreader->steps--;
        if (is_open(spreader, channel, kinds))
            amount -= send(spreader, channel, stack, amount);
    }
    return amount;
}

/* Repeats and loops go first, since few stacks can take them. The order is the one that comes
 * closest to the totals of interpreters and compilers. */
static int64_t fill_by_preference(struct spreader *spreader, struct flow_node *node, uint32_t stack,
                                  int64_t amount)
{
    static const struct {
        bool loops;
        unsigned kinds;
    } order[] = {
        {true, REPEAT},       {false, REPEAT},       {true, FIRST_CALL}, {false, END | FIRST_CALL},
        {true, STRAY_REPEAT}, {false, STRAY_REPEAT},
    };
    for (size_t i = 0; amount && i < COUNT_OF(order); i++)
        amount = fill(spreader, order[i].loops ? &node->loops : &node->onward, order[i].kinds,
                      stack, amount);
    return amount;
}

static void spread(struct spreader *spreader, uint32_t node, uint32_t stack, int64_t amount)
{
    if (!may_go_on(spreader))
        return;
    if (amount > spreader->homes[node].amount)
        spreader->homes[node] = (struct home){stack, amount};
    enter(spreader, node, amount);
    if (++spreader->depth < MAX_DEPTH)
        amount = fill_by_preference(spreader, &spreader->flow.nodes[node], stack, amount);
    while (amount && may_go_on(spreader))
        amount -= take_shortest_way(spreader, node, stack, amount);
    spreader->depth--;
    function_of(spreader, node)->running--;
}

/* Once the steps have run out, own costs stay exact and lose their callers. */
static void add_leftovers(struct spreader *spreader)
{
    struct builder *builder = spreader->builder;
    uint32_t stack = builder_stack(builder, 0, builder_label(builder, "[callers unknown]"));
    VEC_EACH (channel, spreader->flow.channels) {
        if (channel->left && channel->to == PROFILE_NONE && channel->location != PROFILE_NONE) {
            function_of(spreader, channel->from)->total += channel->left;
            use(spreader, channel, stack, channel->left);
        }
    }
}

static void add_event(struct spreader *spreader, const struct graph_event *event)
{
    spreader->steps = BASE_STEPS + STEPS_PER_ARC * (int64_t)event->costs.count;
    spreader->flow = flow_build(spreader->graph, event, &spreader->steps);
    spreader->metric = event->metric;
    spreader->grain = spreader->flow.total / GRAINS + 1;
    for (uint32_t node = 0; node < spreader->graph->nodes.count; node++)
        if (spreader->flow.nodes[node].source)
            spread(spreader, node, 0, spreader->flow.nodes[node].source);
    if (spreader->steps <= 0)
        add_leftovers(spreader);
}

/* By the graph, a function's total is what reaches it other than by repeats and its own calls. */
static struct graph_fit measure_fit(struct spreader *spreader, const struct graph_event *event)
{
    const struct cost_graph *graph = spreader->graph;
    for (size_t i = 0; i < event->costs.count; i++) {
        const struct graph_arc *arc = &graph->arcs.items[i];
        if (arc->to != PROFILE_NONE && arc->to != arc->from &&
            !graph->nodes.items[arc->to].is_repeat)
            function_of(spreader, arc->to)->total -= event->costs.items[i];
    }
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        function_of(spreader, node)->total -= spreader->flow.nodes[node].source;
    struct graph_fit fit = {0};
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        __int128_t *gap = &function_of(spreader, node)->total;
        double share = *gap ? fabs((double)*gap) / (double)MAX(spreader->flow.total, 1) : 0;
        fit.inexact_functions += *gap != 0;
        if (share > fit.worst_share) {
            fit.worst_share = share;
            fit.worst_node = node;
        }
        *gap = 0;
    }
    return fit;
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

struct graph_fit cost_graph_add_stacks(const struct cost_graph *graph, uint32_t calls_metric,
                                       struct builder *builder)
{
    struct spreader spreader = {
        .graph = graph,
        .builder = builder,
        .homes = xcalloc(graph->nodes.count, sizeof *spreader.homes),
        .functions = xcalloc(graph->function_count + 1, sizeof *spreader.functions),
        .via = xcalloc(graph->nodes.count, sizeof(struct channel *)),
    };
    struct graph_fit fit = {0};
    for (size_t i = 0; i < graph->events.count && !builder->refusal; i++) {
        add_event(&spreader, &graph->events.items[i]);
        if (!i)
            fit = measure_fit(&spreader, &graph->events.items[i]);
        if (!i && calls_metric != PROFILE_NONE)
            add_calls(&spreader, calls_metric);
        flow_free(&spreader.flow);
    }
    VEC_FREE(spreader.queue);
    VEC_FREE(spreader.way);
    free(spreader.via);
    free(spreader.functions);
    free(spreader.homes);
    return fit;
}

void cost_graph_free(struct cost_graph *graph)
{
    VEC_EACH (event, graph->events)
        VEC_FREE(event->costs);
    VEC_FREE(graph->events);
    VEC_FREE(graph->nodes);
    VEC_FREE(graph->arcs);
}
