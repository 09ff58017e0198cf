#include "profile/file.h"
#include "query/advice/check.h"
#include "query/diff/diff.h"
#include "query/diff/matching.h"
#include "sample_profile.h"
#include "transform/merge.h"

TEST(names_lose_only_what_a_rebuild_changes)
{
    static const char *const cases[][2] = {
        {"parse.isra.0.cold", "parse"},
        {"ns::f(int) [clone .constprop.3] [clone .cold]", "ns::f(int)"},
        {"app::run::h0123456789abcdef.llvm.77", "app::run"},
        {"core[9f1c2ab04d5e6f70]::fmt::write", "core::fmt::write"},
        {"walk'2", "walk"},
        {"fopen@@GLIBC_2.2.5", "fopen"},
        {"main.partition", "main.partition"},
        {"main.func1.2", "main.func1.2"},
        {"Table<int[16]>::operator[]", "Table<int[16]>::operator[]"},
        {"[truncated]", "[truncated]"},
    };
    struct stable_names names;
    stable_names_init(&names);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        string_id id = stable_name(&names, cases[i][0]);
        assert_string_equal(string_table_get(&names.texts, id), cases[i][1]);
    }
    stable_names_free(&names);
}

TEST(lines_find_their_partners_after_a_move_and_an_insertion)
{
    enum { LINES = 24, INSERTED = 3 };
    for (uint64_t round = 0, seed = 1; round < 100; round++) {
        struct weighed_line old[LINES], new[LINES + INSERTED];
        uint32_t shift = (uint32_t)random_below(&seed, 9);
        uint32_t at = 6 + (uint32_t)random_below(&seed, 12);
        for (uint32_t i = 0; i < LINES + INSERTED; i++)
            new[i] = (struct weighed_line){.number = 1 + shift + i,
                                           .weight = (double)(1 << random_below(&seed, 30)) + i};
        for (uint32_t i = 0; i < LINES; i++)
            old[i] = (struct weighed_line){1 + i, new[i < at ? i : i + INSERTED].weight, 0};
        align_lines(old, LINES, new, LINES + INSERTED);
        for (uint32_t i = 0; i < LINES; i++)
            assert_int_equal(old[i].partner, new[i < at ? i : i + INSERTED].number);
    }
}

static int64_t value_in(const struct table *table, const struct place *place)
{
    VEC_EACH (row, table->rows)
        if (strcmp(row->place.name, place->name) == 0)
            return row->value;
    return 0;
}

TEST(each_side_of_a_diff_is_that_profiles_table)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct profile profiles[SIDES];
        struct query queries[SIDES];
        struct error error;
        EACH_SIDE (side)
            sample_random(&profiles[side], 2 * seed + side);
        assert_true(
            query_pair_init(queries, profiles, profiles + 1, &(struct query_options){0}, &error));
        struct table_options options = {.by = BY_FUNCTION, .cumulative = seed % 2};
        struct diff diff = diff_build(queries, options);
        EACH_SIDE (side) {
            struct table table = table_build(&queries[side], &queries[side].metric, options);
            int64_t sum = diff.unchanged_self;
            VEC_EACH (row, diff.rows) {
                assert_int_equal(side ? row->value.new : row->value.old,
                                 value_in(&table, &row->place));
                sum += side ? row->self.new : row->self.old;
            }
            assert_int_equal(sum, table.total);
            table_free(&table);
            query_free(&queries[side]);
        }
        diff_free(&diff);
        EACH_SIDE (side)
            profile_free(&profiles[side]);
    }
}

static int64_t total_through(const struct profile *profile, const char *process, const char *focus)
{
    struct query query;
    struct error error;
    struct query_options options = {.metric = METRIC_ALLOCS, .process = process, .focus = focus};
    assert_true(query_init(&query, profile, &options, &error));
    struct histograms histograms = histograms_of_selection(&query);
    assert_int_equal(histograms.items[0].total, query.metric.total);
    histograms_free(&histograms);
    query_free(&query);
    return query.metric.total;
}

TEST(a_sum_is_valid_and_answers_as_its_parts_do_together)
{
    struct merger *merger = merger_new(MERGE_RUNS);
    struct profile profile;
    struct error error;
    int64_t expected = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        sample_random(&profile, seed % 20);
        assert_true(merger_add(merger, &profile, &error));
        expected += total_through(&profile, "child", "^[ab]$");
        profile_free(&profile);
    }
    merger_finish(merger, &profile);
    assert_true(profile_validate(&profile, &error));
    assert_int_equal(profile.processes.count, 2);
    assert_in_range(profile.locations.count, 1, 20 * 20);
    assert_int_equal(total_through(&profile, "child", "^[ab]$"), expected);
    profile_free(&profile);
}

TEST(a_sum_refuses_another_unit_and_an_overflow)
{
    struct merger *merger = merger_new(MERGE_RUNS);
    struct profile profile;
    struct error error;
    sample_init(&profile);
    sample_row(&profile, 0, "main");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, INT64_MAX - 5);
    assert_true(merger_add(merger, &profile, &error));
    assert_false(merger_add(merger, &profile, &error));
    assert_non_null(strstr(error.message, "63 bits"));
    profile.columns.items[0].unit = PROFILE_UNIT_COUNT;
    assert_false(merger_add(merger, &profile, &error));
    assert_non_null(strstr(error.message, "another unit"));
    profile_free(&profile);
    merger_finish(merger, &profile);
    assert_int_equal(profile.processes.items[0].count, 1);
    profile_free(&profile);
}

TEST(a_sum_keeps_one_of_the_notes_that_differ_only_in_figures)
{
    struct merger *merger = merger_new(MERGE_RUNS);
    struct profile profile;
    struct error error;
    for (int i = 0; i < 40; i++) {
        const char *program = i % 2 ? "cc1" : "cc0";
        sample_init(&profile);
        struct note *note = notes_add(&profile.notes, NOTE_LATE_STACKS,
                                      "%d.5%% of the stacks of %s were cut.", i, program);
        note_add_subject(note, program)->gaps = i == 39 ? GAP_HEAP : GAP_NONE;
        assert_true(merger_add(merger, &profile, &error));
        profile_free(&profile);
    }
    merger_finish(merger, &profile);
    assert_int_equal(profile.notes.count, 2);
    assert_int_equal(profile.notes.items[0].gaps, GAP_NONE);
    assert_int_equal(profile.notes.items[1].gaps, GAP_HEAP);
    assert_string_equal(profile.notes.items[1].text,
                        "In one of the merged profiles: 1.5% of the stacks of cc1 were cut.");
    profile_free(&profile);
}

static enum verdict judge(const struct profile *profile, int64_t limit)
{
    static const struct suppressions none;
    struct check check = {.options = {.profile = profile, .suppressions = &none}};
    struct error error;
    assert_true(check_budget(&check, (struct budget){METRIC_PEAK, .amount = limit}, &error));
    check_free(&check);
    return check.verdict;
}

TEST(lost_events_leave_a_budget_unproven_unless_it_is_broken_anyway)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 100);
    assert_int_equal(judge(&profile, 100), VERDICT_KEPT);
    profile.lost_events = 1;
    assert_int_equal(judge(&profile, 100), VERDICT_UNPROVEN);
    assert_int_equal(judge(&profile, 99), VERDICT_BROKEN);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_only_what_a_rebuild_changes),
        cmocka_unit_test(lines_find_their_partners_after_a_move_and_an_insertion),
        cmocka_unit_test(each_side_of_a_diff_is_that_profiles_table),
        cmocka_unit_test(a_sum_is_valid_and_answers_as_its_parts_do_together),
        cmocka_unit_test(a_sum_refuses_another_unit_and_an_overflow),
        cmocka_unit_test(a_sum_keeps_one_of_the_notes_that_differ_only_in_figures),
        cmocka_unit_test(lost_events_leave_a_budget_unproven_unless_it_is_broken_anyway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
