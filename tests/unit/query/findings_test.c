#include "query/advice/findings.h"
#include "sample_profile.h"

TEST(at_most_five_are_kept_and_two_of_a_kind_with_the_weightiest_first)
{
    struct profile profile;
    sample_init(&profile);
    profile.cpu_ns = 1000000000;
    static const char *const sites[] = {"churn1", "churn3", "churn2", "append1", "append2", "map1"};
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        sample_row(&profile, 0, sites[i]);
    sample_row(&profile, sample_process(&profile, "child", 101, 0), "map2");
    profile.processes.items[0].breakdown.rss = profile.processes.items[0].breakdown.mappings =
        99 << 20;
    profile.processes.items[1].breakdown.rss = profile.processes.items[1].breakdown.mappings =
        18 << 20;
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 0);
    SAMPLE_COLUMN(&profile, METRIC_ALLOCS, 10000000, 12000000, 11000000, 5000, 5000);
    SAMPLE_COLUMN(&profile, METRIC_TEMPORARY, 10000000, 12000000, 11000000);
    SAMPLE_COLUMN(&profile, METRIC_REALLOCS, 0, 0, 0, 5000, 5000);
    SAMPLE_COLUMN(&profile, METRIC_REALLOC_BYTES, 0, 0, 0, 3000000000, 8000000000);
    SAMPLE_COLUMN(&profile, METRIC_BYTES, 0, 0, 0, 3001000000, 8001000000);
    SAMPLE_COLUMN(&profile, PER_PROCESS_PREFIX "mapped", 0, 0, 0, 0, 0, 99 << 20, 18 << 20);

    struct query query;
    struct error error;
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
    struct findings findings = findings_build(&query);
    static const char *const expected[] = {"map1", "append2", "churn3", "churn2", "append1"};
    assert_int_equal(findings.count, COUNT_OF(expected));
    for (size_t i = 0; i < findings.count; i++)
        assert_string_equal(findings.items[i].place.name, expected[i]);
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(at_most_five_are_kept_and_two_of_a_kind_with_the_weightiest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
