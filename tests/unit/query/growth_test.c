#include "query/totals/growth.h"

#include "sample_profile.h"

static struct query ask(const struct profile *profile)
{
    struct query query;
    struct error error;
    assert_true(query_init(&query, profile, &(struct query_options){0}, &error));
    return query;
}

static void check_row(const struct growth *growth, size_t index, const char *name, int64_t value,
                      int64_t change)
{
    assert_true(index < growth->rows.count);
    assert_string_equal(growth->rows.items[index].place.name, name);
    assert_int_equal(growth->rows.items[index].value, value);
    assert_int_equal(growth->rows.items[index].growth, change);
}

TEST(places_are_matched_by_name_and_followed_to_their_callers)
{
    struct profile earlier, later;
    sample_init(&earlier);
    sample_row(&earlier, 0, "main/gone");
    sample_row(&earlier, 0, "main/parse/node");
    sample_row(&earlier, 0, "main/table");
    SAMPLE_COLUMN(&earlier, METRIC_PEAK, 5, 10, 900);
    sample_init(&later);
    sample_row(&later, 0, "main/table");
    sample_row(&later, 0, "main/parse/node/node/xmalloc");
    sample_row(&later, 0, "main/copy|node");
    sample_row(&later, 0, "node");
    SAMPLE_COLUMN(&later, METRIC_PEAK, 900, 30, 40, 1);
    struct query before = ask(&earlier), now = ask(&later);

    struct growth top =
        growth_build(&now, &before, (struct growth_options){.order = GROWTH_BY_GROWTH});
    check_row(&top, 0, "node", 71, 61);
    check_row(&top, 1, "table", 900, 0);
    check_row(&top, 2, "gone", 0, -5);

    struct growth callers = growth_build(
        &now, &before, (struct growth_options){.trail = &top.rows.items[0].key, .depth = 1});
    check_row(&callers, 0, "copy", 40, 40);
    check_row(&callers, 1, "parse", 30, 20);
    check_row(&callers, 2, "[no caller]", 1, 1);
    assert_false(callers.rows.items[2].has_callers);

    growth_free(&callers);
    growth_free(&top);
    query_free(&now);
    query_free(&before);
    profile_free(&later);
    profile_free(&earlier);
}

/* Goes into a random row until none has callers. */
static void check_descent(const struct query *now, const struct query *before, enum grouping by,
                          uint64_t seed)
{
    place_key trail[400];
    struct growth_row whole = {.value = now->metric.total,
                               .growth = now->metric.total - before->metric.total,
                               .has_callers = true};
    for (size_t depth = 0; whole.has_callers; depth++) {
        assert_true(depth < COUNT_OF(trail));
        struct growth growth =
            growth_build(now, before, (struct growth_options){by, GROWTH_BY_VALUE, trail, depth});
        assert_int_equal(growth.value, whole.value);
        assert_int_equal(growth.growth, whole.growth);
        VEC_EACH (row, growth.rows) {
            whole.value -= row->value;
            whole.growth -= row->growth;
        }
        assert_true(!whole.value && !whole.growth);
        whole = growth.rows.items[random_below(&seed, growth.rows.count)];
        trail[depth] = whole.key;
        growth_free(&growth);
    }
}

TEST(callers_add_up_to_their_row)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct profile earlier, later;
        sample_random(&earlier, seed);
        sample_random(&later, seed + 100);
        struct query before = ask(&earlier), now = ask(&later);
        for (enum grouping by = BY_FUNCTION; by < BY_NAME; by++)
            check_descent(&now, &before, by, seed);
        query_free(&now);
        query_free(&before);
        profile_free(&later);
        profile_free(&earlier);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_are_matched_by_name_and_followed_to_their_callers),
        cmocka_unit_test(callers_add_up_to_their_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
