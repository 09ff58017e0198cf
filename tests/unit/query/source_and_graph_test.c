/* Annotations and call graphs of random profiles, against sums taken stack by stack. */
#include "query/aggregate/annotation.h"
#include "query/aggregate/call_graph.h"
#include "sample_profile.h"

enum { SEEDS = 40, ANY_LINE = -1 };

static void open_random(struct profile *profile, struct query *query, uint64_t seed)
{
    struct error error;
    sample_random(profile, seed);
    struct query_options options = {.keep_wrappers = seed % 2};
    assert_true(query_init(query, profile, &options, &error));
}

static bool is_at(const struct profile *profile, struct call call, const char *name, int64_t line)
{
    if (!call.stack)
        return strcmp(name, "[no stack]") == 0;
    return strcmp(call_name(profile, call), name) == 0 &&
           (line == ANY_LINE || profile->frames.items[call.frame].line == line);
}

static void check_costs(const struct query *query, const char *name, int64_t line, int64_t value,
                        int64_t self)
{
    const struct profile *profile = query->profile;
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct call call = row_site(query, row);
        bool passes = is_at(profile, call, name, line);
        self -= passes ? query->metric.values[row] : 0;
        for (; call.stack; call = caller_of(profile, call))
            passes |= is_at(profile, call, name, line);
        value -= passes ? query->metric.values[row] : 0;
    }
    assert_int_equal(value, 0);
    assert_int_equal(self, 0);
}

TEST(lines_and_functions_count_each_stack_once)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile profile;
        struct query query;
        open_random(&profile, &query, seed);
        struct annotation annotation = annotation_build(&query, &query.metric, NULL);
        int64_t own = 0;
        VEC_EACH (function, annotation.functions) {
            const char *name = function->place.name;
            check_costs(&query, name, ANY_LINE, function->value, function->self);
            VEC_EACH (line, function->lines) {
                check_costs(&query, name, line->line, line->value, line->self);
                assert_true(line == function->lines.items || line[-1].line < line->line);
                assert_true(line->callee_value <= line->value);
                assert_true(line->callee || line->self == line->value);
                own += line->self;
            }
        }
        assert_int_equal(own, query.metric.total);
        annotation_free(&annotation);
        query_free(&query);
        profile_free(&profile);
    }
}

static uint32_t find_node(const struct call_graph *graph, const char *name)
{
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (strcmp(graph->nodes.items[i].place.name, name) == 0)
            return i;
    return PROFILE_NONE;
}

static void check_edge(const struct query *query, const struct call_graph *graph,
                       const struct graph_edge *edge)
{
    const struct profile *profile = query->profile;
    int64_t value = 0;
    bool indirect = false;
    for (size_t row = 0; row < profile->rows.count; row++) {
        bool passes = false, skipped = false;
        uint32_t below = PROFILE_NONE;
        for (struct call call = row_site(query, row); call.stack && query->metric.values[row];
             call = caller_of(profile, call)) {
            uint32_t node = find_node(graph, call_name(profile, call));
            bool is_edge = node == edge->caller && below == edge->callee;
            passes |= is_edge;
            indirect |= is_edge && skipped;
            skipped = node == PROFILE_NONE;
            below = skipped ? below : node;
        }
        value += passes ? query->metric.values[row] : 0;
    }
    assert_int_equal(edge->value, value);
    assert_int_equal(edge->indirect, indirect);
}

TEST(graphs_add_up_and_keep_their_limits)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile profile;
        struct query query;
        open_random(&profile, &query, seed);
        struct call_graph_options options = {.max_nodes = seed % 7, .max_edges = seed % 3 ? 8 : 0};
        struct call_graph graph = call_graph_build(&query, options);
        int64_t own = graph.other_self;
        VEC_EACH (node, graph.nodes) {
            check_costs(&query, node->place.name, ANY_LINE, node->value, node->self);
            own += node->self;
        }
        assert_int_equal(own, query.metric.total);
        VEC_EACH (edge, graph.edges)
            check_edge(&query, &graph, edge);
        assert_true(options.max_nodes ? graph.nodes.count <= options.max_nodes
                                      : !graph.other_nodes);
        assert_true(options.max_edges ? graph.edges.count <= options.max_edges
                                      : !graph.other_edges);
        call_graph_free(&graph);
        query_free(&query);
        profile_free(&profile);
    }
}

TEST(chains_give_way_and_cycles_stay_attached)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "_start/main/one/two/left/ping/pong/ping");
    sample_row(&profile, 0, "_start/main/one/two/right/pong/ping/pong");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 600, 400);
    struct query query;
    struct error error;
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
    struct call_graph graph =
        call_graph_build(&query, (struct call_graph_options){.max_nodes = 4, .max_edges = 1});

    const char *const chain[] = {"main", "two", "ping", "pong"};
    assert_int_equal(graph.edges.count, COUNT_OF(chain) - 1);
    VEC_EACH (edge, graph.edges) {
        size_t link = 1;
        while (link + 1 < COUNT_OF(chain) && edge->callee != find_node(&graph, chain[link]))
            link++;
        assert_int_equal(edge->callee, find_node(&graph, chain[link]));
        assert_int_equal(edge->caller, find_node(&graph, chain[link - 1]));
    }
    call_graph_free(&graph);
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_and_functions_count_each_stack_once),
        cmocka_unit_test(graphs_add_up_and_keep_their_limits),
        cmocka_unit_test(chains_give_way_and_cycles_stay_attached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
