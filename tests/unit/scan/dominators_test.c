#include "unit.h"

#include "base/memory.h"
#include "scan/holders/dominators.h"

#include <stdlib.h>

enum { MAX_NODES = 40, MAX_DEGREE = 4 };

static void visit(const struct flow_graph *graph, uint32_t node, uint32_t removed, bool *seen)
{
    if (node == removed || seen[node])
        return;
    seen[node] = true;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
        visit(graph, graph->targets[edge], removed, seen);
}

static void reach_without(const struct flow_graph *graph, uint32_t removed, bool *seen)
{
    for (uint32_t i = 0; i < graph->entry_count; i++)
        visit(graph, graph->entries[i], removed, seen);
}

/* By the definition: a node's dominators are those without which it is out of reach. */
static void check_against_definition(const struct flow_graph *graph)
{
    uint32_t *dominators = dominators_find(graph);
    bool reached[MAX_NODES] = {0};
    reach_without(graph, NO_DOMINATOR, reached);
    for (uint32_t removed = 0; removed < graph->node_count; removed++) {
        bool left[MAX_NODES] = {0};
        reach_without(graph, removed, left);
        for (uint32_t node = 0; node < graph->node_count; node++) {
            uint32_t above = node;
            while (above != NO_DOMINATOR && above != removed)
                above = dominators[above];
            if (node != removed)
                assert_int_equal(above == removed, reached[node] && !left[node]);
        }
    }
    free(dominators);
}

TEST(random_graphs_have_the_dominators_of_the_definition)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint32_t count = 1 + (uint32_t)random_below(&seed, MAX_NODES), edges = 0;
        uint32_t first_edge[MAX_NODES + 1], targets[MAX_NODES * MAX_DEGREE], entries[3];
        uint32_t reach = round % 2 ? count : 5; /* short edges make long paths */
        for (uint32_t node = 0; node < count; node++) {
            first_edge[node] = edges;
            for (uint64_t left = random_below(&seed, MAX_DEGREE + 1); left--;)
                targets[edges++] =
                    (uint32_t)(node + 2 * count - 2 + random_below(&seed, reach)) % count;
        }
        first_edge[count] = edges;
        for (size_t i = 0; i < COUNT_OF(entries); i++)
            entries[i] = (uint32_t)random_below(&seed, count);
        check_against_definition(&(struct flow_graph){count, first_edge, targets, entries,
                                                      (uint32_t)random_below(&seed, 4)});
    }
}

/* Recursion would overflow the stack here, and a walk up the list for each item would not end. */
TEST(a_long_doubly_linked_list_whose_items_are_also_in_a_table)
{
    enum { LENGTH = 500000, TABLE = 2 * LENGTH };
    uint32_t *first_edge = xcalloc(TABLE + 2, sizeof *first_edge);
    uint32_t *targets = xcalloc(LENGTH, 4 * sizeof *targets), edges = 0;
    for (uint32_t node = 0; node <= TABLE; node++) {
        first_edge[node] = edges;
        if (node + 1 < LENGTH)
            targets[edges++] = node + 1;
        if (node && node < LENGTH)
            targets[edges++] = node - 1;
        if (node < LENGTH)
            targets[edges++] = LENGTH + node;
    }
    for (uint32_t i = 0; i < LENGTH; i++)
        targets[edges++] = LENGTH + i;
    first_edge[TABLE + 1] = edges;

    uint32_t *dominators = dominators_find(
        &(struct flow_graph){TABLE + 1, first_edge, targets, (uint32_t[]){0, TABLE}, 2});
    for (uint32_t node = 0; node <= TABLE; node++)
        assert_int_equal(dominators[node], node && node < LENGTH ? node - 1 : NO_DOMINATOR);
    free(dominators);
    free(targets);
    free(first_edge);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_have_the_dominators_of_the_definition),
        cmocka_unit_test(a_long_doubly_linked_list_whose_items_are_also_in_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
