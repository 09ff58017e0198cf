#include "profile/file.h"
#include "query/holders/holder_tree.h"
#include "sample_holders.h"
#include "transform/between.h"
#include "transform/merge.h"

/* -1 if it was not scanned then. */
static int64_t total_at(const struct profile *profile, const char *moment, const char *focus)
{
    struct query query;
    struct holder_tree tree;
    struct error error;
    assert_true(profile_validate(profile, &error));
    assert_true(query_init(&query, profile, &(struct query_options){.focus = focus}, &error));
    int64_t total =
        holder_tree_build(&tree, &query, 1, (struct holder_options){.moment = moment}, &error)
            ? tree.root.bytes.new
            : -1;
    holder_tree_free(&tree);
    query_free(&query);
    return total;
}

TEST(runs_add_up_at_each_moment_and_grow_only_with_what_is_new)
{
    static const char *const moments[] = {"peak", "end", "warm"};
    int64_t sums[COUNT_OF(moments)] = {0};
    size_t holders = 0;
    for (uint64_t count = 2; count <= 4; count += 2) {
        struct merger *merger = merger_new(MERGE_RUNS);
        struct profile profile;
        struct error error;
        memset(sums, 0, sizeof sums);
        for (uint64_t i = 0; i < count; i++) {
            sample_random(&profile, i % 2);
            sample_random_holders(&profile, i % 2);
            for (size_t j = 0; j < COUNT_OF(moments); j++)
                sums[j] += total_at(&profile, moments[j], "^a$");
            assert_true(merger_add(merger, &profile, &error));
            profile_free(&profile);
        }
        merger_finish(merger, &profile);
        for (size_t j = 0; j < COUNT_OF(moments); j++)
            assert_int_equal(total_at(&profile, moments[j], "^a$"), sums[j]);
        holders = holders ? holders : profile.holders.count;
        assert_int_equal(profile.holders.count, holders);
        profile_free(&profile);
    }
}

/* A run whose heap peaks at 2 s, with a mark in each of its first two intervals of 10 s. */
static struct profile snapshot_after(uint64_t intervals)
{
    const uint64_t second = 1000000000;
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main/fill");
    SAMPLE_COLUMN(&profile, METRIC_LIVE, (int64_t)intervals * 100);
    profile.start_unix_ns = second;
    profile.duration_ns = profile.processes.items[0].end_ns = 10 * second * intervals;
    profile.ending = profile.processes.items[0].ending = PROFILE_ENDING_RUNNING;
    sample_plain_scan(&profile, 0, MOMENT_PEAK, "", 2 * second, 5000);
    for (uint64_t i = 0; i < intervals; i++)
        sample_plain_scan(&profile, 0, MOMENT_MARK, "round", (10 * i + 5) * second, 1000 + i);
    sample_plain_scan(&profile, 0, MOMENT_END, "", profile.duration_ns - 1, intervals * 100);
    return profile;
}

TEST(an_interval_has_its_own_scans_and_joined_ones_have_all)
{
    for (size_t first = 0; first < 2; first++) {
        struct profile early = snapshot_after(1), late = snapshot_after(2), joined;
        struct profile parts[] = {
            interval_between((struct interval_sources){.later = &early}),
            interval_between((struct interval_sources){&early, .later = &late})};
        assert_int_equal(total_at(&parts[1], "end", NULL), 200);
        assert_int_equal(total_at(&parts[1], "round", NULL), 1001);
        assert_int_equal(total_at(&parts[1], "peak", NULL), -1);

        struct series_set set = {0};
        struct error error;
        assert_true(series_set_add(&set, &parts[first], &error));
        assert_true(series_set_add(&set, &parts[!first], &error));
        assert_true(series_set_finish(&set, &joined, &error));
        assert_int_equal(total_at(&joined, "end", "fill"), 200);
        assert_int_equal(total_at(&joined, "peak", NULL), 5000);
        assert_int_equal(total_at(&joined, "round", NULL), 1000);
        assert_int_equal(total_at(&joined, "round#2", NULL), 1001);
        struct profile *all[] = {&early, &late, &parts[0], &parts[1], &joined};
        for (size_t i = 0; i < COUNT_OF(all); i++)
            profile_free(all[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_add_up_at_each_moment_and_grow_only_with_what_is_new),
        cmocka_unit_test(an_interval_has_its_own_scans_and_joined_ones_have_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
