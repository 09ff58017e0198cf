#include "query/aggregate/table.h"
#include "query/aggregate/tree.h"
#include "sample_profile.h"

enum { SEEDS = 60 };

static struct query ask(const struct profile *profile, struct query_options options)
{
    struct query query;
    struct error error;
    if (!query_init(&query, profile, &options, &error))
        fail_msg("%s", error.message);
    return query;
}

typedef VEC(const char *) name_list;

/* The naive model: a row's names from the leaf, less the wrappers unless it has nothing else. */
static name_list names_of(const struct profile *profile, size_t row)
{
    name_list all = {0}, folded = {0};
    for (uint32_t stack = profile->rows.items[row].stack; stack;
         stack = profile->stacks.items[stack].parent) {
        const struct profile_location *location = stack_location(profile, stack);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            uint32_t function = profile->frames.items[location->first_frame + i].function;
            const char *name = profile_text(profile, profile->functions.items[function].name);
            VEC_PUSH(all, name);
            if (folded.count || strlen(name) == 1)
                VEC_PUSH(folded, name);
        }
    }
    if (!all.count)
        VEC_PUSH(all, "[no stack]");
    free(folded.count ? all.items : folded.items);
    return folded.count ? folded : all;
}

static int64_t model_cost(const struct profile *profile, const char *metric, const char *function,
                          bool cumulative)
{
    int64_t sum = 0;
    for (size_t row = 0; row < profile->rows.count; row++) {
        name_list names = names_of(profile, row);
        bool found = false;
        for (size_t i = 0; i < (cumulative ? names.count : 1); i++)
            found |= strcmp(names.items[i], function) == 0;
        sum += found ? profile_find_column(profile, metric)->values[row] : 0;
        VEC_FREE(names);
    }
    return sum;
}

TEST(functions_cost_what_a_naive_model_says)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile profile;
        sample_random(&profile, seed);
        struct query query = ask(&profile, (struct query_options){0});
        struct table_options options = {.cumulative = seed % 2, .histograms = true};
        struct table table = table_build(&query, &query.metric, options);
        assert_true(table.rows.count > 2);
        VEC_EACH (row, table.rows) {
            const char *name = row->place.name;
            assert_int_equal(row->self, model_cost(&profile, METRIC_PEAK, name, false));
            assert_int_equal(row->value, model_cost(&profile, METRIC_PEAK, name, seed % 2));
            assert_int_equal(row->histograms.items[0].total,
                             model_cost(&profile, METRIC_ALLOCS, name, seed % 2));
        }
        table_free(&table);
        query_free(&query);
        profile_free(&profile);
    }
}

TEST(rows_are_in_order_and_add_up_to_the_total)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile profile;
        sample_random(&profile, seed);
        struct query query =
            ask(&profile, (struct query_options){.process = seed % 5 ? NULL : "child"});
        for (enum grouping by = BY_FUNCTION; by <= BY_PROCESS; by++) {
            struct table_options options = {by, seed % 2, seed % 4, (double)(seed % 3) / 10,
                                            0,  0,        0};
            struct table table = table_build(&query, &query.metric, options);
            int64_t sum = table.other_self, previous = table.total;
            VEC_EACH (row, table.rows) {
                assert_in_range(row->value, row->self, previous);
                previous = row->value;
                sum += row->self;
            }
            assert_int_equal(sum, query.metric.total);
            table_free(&table);
        }
        query_free(&query);
        profile_free(&profile);
    }
}

/* The model's cost of the stacks that, in the tree's direction, are exactly `path`. */
static int64_t model_self(const struct profile *profile, const char **path, size_t depth,
                          bool callers)
{
    int64_t sum = 0;
    for (size_t row = 0; row < profile->rows.count; row++) {
        name_list names = names_of(profile, row);
        size_t matched = 0;
        bool same = true;
        for (size_t i = 0; same && i < names.count; i++) {
            const char *name = names.items[callers ? i : names.count - 1 - i];
            if (!matched || strcmp(name, path[matched - 1]) != 0)
                same = matched < depth && strcmp(name, path[matched++]) == 0;
        }
        sum += same && matched == depth ? profile->columns.items[0].values[row] : 0;
        VEC_FREE(names);
    }
    return sum;
}

static void check_node(const struct profile *profile, const struct tree_node *node,
                       const char **path, size_t depth, struct tree_options options)
{
    assert_true(depth <= options.max_depth);
    assert_int_equal(node->self, model_self(profile, path, depth, options.callers));
    int64_t sum = node->self + node->other_value;
    for (size_t i = 0; i < node->child_count; i++) {
        sum += node->children[i].value;
        path[depth] = node->children[i].place.name;
        check_node(profile, &node->children[i], path, depth + 1, options);
    }
    assert_int_equal(sum, node->value);
}

TEST(children_and_self_equal_the_parent)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct profile profile;
        sample_random(&profile, seed);
        struct query query = ask(&profile, (struct query_options){0});
        struct tree_options options = {BY_FUNCTION, seed % 2, (double)(seed % 3) / 50,
                                       seed % 5 ? TREE_MAX_DEPTH : 3};
        struct tree_node root = tree_build(&query, options);
        assert_int_equal(root.value, query.metric.total);
        assert_true(root.child_count);
        const char *path[TREE_MAX_DEPTH + 1];
        check_node(&profile, &root, path, 0, options);
        tree_free(&root);
        query_free(&query);
        profile_free(&profile);
    }
}

TEST(very_deep_recursion_counts_once)
{
    enum { DEPTH = 200000 };
    struct profile profile;
    sample_init(&profile);
    uint32_t locations[] = {sample_location(&profile, "even"), sample_location(&profile, "odd")};
    for (uint32_t depth = 0; depth < DEPTH; depth++)
        VEC_PUSH(profile.rows,
                 (struct profile_row){.stack = sample_call(&profile, depth, locations[depth % 2])});
    int64_t *values = profile_add_column(&profile, METRIC_PEAK, PROFILE_UNIT_BYTES);
    for (size_t row = 0; row < DEPTH; row++)
        values[row] = 1;

    struct query query = ask(&profile, (struct query_options){.focus = "even"});
    struct table table =
        table_build(&query, &query.metric, (struct table_options){.cumulative = 1});
    assert_int_equal(table.rows.items[0].value, DEPTH);
    assert_int_equal(table.rows.items[1].value, DEPTH - 1);
    struct tree_node root = tree_build(&query, (struct tree_options){.max_depth = 2});
    assert_int_equal(root.children[0].children[0].other_value, DEPTH - 2);
    tree_free(&root);
    table_free(&table);
    query_free(&query);
    profile_free(&profile);
}

TEST(a_row_follows_its_costliest_callers)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main/load|parse/grow/xmalloc");
    sample_row(&profile, 0, "main/save/grow");
    sample_row(&profile, 0, "main/retry/parse/grow");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 30, 40, 20);
    struct query query = ask(&profile, (struct query_options){0});
    struct table table =
        table_build(&query, &query.metric, (struct table_options){.callers = true});
    const struct table_caller expected[] = {{"parse", 50}, {"load", 30}, {"main", 30}};
    assert_int_equal(table.rows.items[0].caller_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(table.rows.items[0].callers[i].name, expected[i].name);
        assert_int_equal(table.rows.items[0].callers[i].value, expected[i].value);
    }
    table_free(&table);
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_cost_what_a_naive_model_says),
        cmocka_unit_test(rows_are_in_order_and_add_up_to_the_total),
        cmocka_unit_test(children_and_self_equal_the_parent),
        cmocka_unit_test(very_deep_recursion_counts_once),
        cmocka_unit_test(a_row_follows_its_costliest_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
