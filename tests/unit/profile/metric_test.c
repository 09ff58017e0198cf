/* Every row of the table of metrics must pass these. */
#include "unit.h"

#include "profile/metric.h"

#include <stdlib.h>
#include <string.h>

#define EACH_METRIC(metric)                                                \
    for (const struct metric_info *metric = metric_named(metric_names[0]); \
         metric < metric_table + METRIC_IDS; metric++)

TEST(each_row_is_found_by_its_own_name_alone)
{
    size_t count = 0;
    EACH_METRIC(metric)
    {
        assert_ptr_equal(metric, &metric_table[metric->id]);
        assert_ptr_equal(metric_named(metric->name), metric);
        assert_string_equal(metric_names[count++], metric->name);
        assert_int_equal(strspn(metric->name, "abcdefghijklmnopqrstuvwxyz_"), strlen(metric->name));
        assert_true(metric->label && *metric->label);
    }
    assert_null(metric_names[count]);
}

TEST(the_members_of_each_row_agree)
{
    static const uint32_t gaps_of_family[] = {[FAMILY_HEAP] = GAP_HEAP,
                                              [FAMILY_EXACT_HEAP] = GAP_HEAP,
                                              [FAMILY_MAPPINGS] = GAP_MAPPINGS,
                                              [FAMILY_CPU] = GAP_CPU | GAP_OTHER_METRICS,
                                              [FAMILY_PERF] = GAP_FAULTS,
                                              [FAMILY_WALL] = GAP_WAITS,
                                              [FAMILY_SCAN] = GAP_HEAP,
                                              [FAMILY_PAGES] = GAP_HEAP,
                                              [FAMILY_KERNEL] = GAP_OTHER_METRICS,
                                              [FAMILY_CALLS] = GAP_CALLS};
    EACH_METRIC(metric)
    {
        assert_int_equal(__builtin_popcount(metric->gap), 1);
        assert_true(metric->gap & gaps_of_family[metric->family]);
        if (metric_is_level(metric)) {
            assert_int_equal(metric->unit, PROFILE_UNIT_BYTES);
            assert_true(metric->history == HISTORY_LEVEL || metric->history == HISTORY_NONE);
            assert_false(metric->is_rescaled || metric_is_of_threads(metric->name));
        } else {
            assert_int_not_equal(metric->history, HISTORY_LEVEL);
        }
        assert_int_equal(metric->history == HISTORY_SPACETIME,
                         metric->unit == PROFILE_UNIT_BYTE_MILLISECONDS);
        assert_true(!metric->in_pools || metric->family == FAMILY_HEAP);
        assert_true(!metric->has_leaks ||
                    (metric->gap == GAP_HEAP && metric->unit == PROFILE_UNIT_BYTES));
    }
}

TEST(a_column_leads_back_to_its_metric)
{
    EACH_METRIC(metric)
    {
        char *name = column_name(PER_PROCESS_PREFIX, "a:pool", metric->name);
        assert_ptr_equal(column_metric(name), metric);
        assert_true(column_is_per_process(name));
        assert_int_equal(metric_named(name)->id, METRIC_ID_FOREIGN);
        free(name);
    }
}

TEST(any_other_name_is_a_plain_sum)
{
    const struct metric_info *metric = column_metric("L1:peak");
    assert_ptr_equal(metric, metric_named("Ir"));
    assert_int_equal(metric->family, FAMILY_FOREIGN);
    assert_int_equal(metric->gap, GAP_OTHER_METRICS);
    assert_int_equal(metric->taken, TAKEN_AS_SUM);
    assert_null(metric->label);
}

TEST(a_list_reads_as_a_phrase)
{
    assert_string_equal(metric_list(metric_is_level).text,
                        "peak, live, mapped, mapped_files and rss");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_found_by_its_own_name_alone),
        cmocka_unit_test(the_members_of_each_row_agree),
        cmocka_unit_test(a_column_leads_back_to_its_metric),
        cmocka_unit_test(any_other_name_is_a_plain_sum),
        cmocka_unit_test(a_list_reads_as_a_phrase),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
