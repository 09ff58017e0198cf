#include "query/aggregate/line_tree.h"
#include "sample_profile.h"

enum { OTHER = 1000000 };

/* Returns whether some callers were pruned. Those that are left are the stack's outermost. */
static bool check_row(const struct query *query, struct places *lines, const struct line_tree *tree,
                      size_t row)
{
    const struct profile *profile = query->profile;
    const struct path *nodes = tree->nodes.items;
    struct line_tree_row kept = tree->rows.items[tree->row_of[row]];
    assert_int_equal(kept.thread, profile->rows.items[row].thread);
    struct call leaf = innermost_call(profile, profile->rows.items[row].stack),
                call = row_site(query, row);
    assert_int_equal(nodes[kept.node].place, places_of_call(lines, leaf));
    uint32_t node = kept.node;
    while (kept.folded--)
        node = nodes[node].parent;
    assert_int_equal(nodes[node].place, places_of_call(lines, call));

    VEC(uint32_t) callers = {0};
    VEC(uint32_t) shown = {0};
    while (call.stack && (call = caller_of(profile, call)).stack)
        VEC_PUSH(callers, places_of_call(lines, call));
    node = nodes[node].parent;
    bool is_pruned = nodes[node].place == OTHER;
    for (node = is_pruned ? nodes[node].parent : node; node; node = nodes[node].parent)
        VEC_PUSH(shown, nodes[node].place);
    assert_true(is_pruned ? shown.count < callers.count : shown.count == callers.count);
    for (size_t i = 1; i <= shown.count && i <= callers.count; i++)
        assert_int_equal(shown.items[shown.count - i], callers.items[callers.count - i]);
    VEC_FREE(shown);
    VEC_FREE(callers);
    return is_pruned;
}

static void check_order(const struct line_tree *tree)
{
    const struct path *nodes = tree->nodes.items;
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t above = node - 1;
        while (above > nodes[node].parent)
            above = nodes[above].parent;
        assert_int_equal(above, nodes[node].parent);
    }
    for (size_t row = 1; row < tree->rows.count; row++)
        assert_true(tree->rows.items[row - 1].node <= tree->rows.items[row].node);
}

static size_t check_line_tree(uint64_t seed, size_t max_rows)
{
    struct profile profile;
    struct query query;
    struct error error;
    sample_random(&profile, seed);
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
    struct places lines = {.profile = &profile, .by = BY_LINE};
    uint32_t wanted = (uint32_t)profile.stacks.count - 1;
    struct line_tree tree = line_tree_build(
        &query, &lines, (struct line_tree_options){max_rows, OTHER, &wanted, 1, NULL});

    check_order(&tree);
    size_t pruned = 0, row_count = tree.rows.count;
    for (size_t row = 0; row < profile.rows.count; row++)
        pruned += check_row(&query, &lines, &tree, row);
    assert_int_equal(pruned, tree.pruned);
    uint32_t node = tree.node_of_stack[0];
    for (struct call call = innermost_call(&profile, wanted); call.stack;
         call = caller_of(&profile, call)) {
        assert_int_equal(tree.nodes.items[node].place, places_of_call(&lines, call));
        node = tree.nodes.items[node].parent;
    }
    assert_int_equal(node, 0);

    line_tree_free(&tree);
    places_free(&lines);
    query_free(&query);
    profile_free(&profile);
    return row_count;
}

TEST(a_row_keeps_its_innermost_call_and_its_outermost_callers)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        assert_int_equal(check_line_tree(seed, 0), 100);
        assert_true(check_line_tree(seed, 70) <= 70);
        assert_true(check_line_tree(seed, 1) < 70);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_keeps_its_innermost_call_and_its_outermost_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
