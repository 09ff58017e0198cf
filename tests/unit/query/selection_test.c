#include "query/advice/summary.h"
#include "sample_profile.h"

/* app forks 101, which calls exec to become cc; 102 is another cc. */
static void make_tree(struct profile *profile)
{
    sample_init(profile);
    uint32_t forked = sample_process(profile, "app", 101, 0);
    profile->processes.items[forked].ending = PROFILE_ENDING_EXEC;
    sample_row(profile, 0, "main/plan");
    sample_row(profile, forked, "main/spawn");
    sample_row(profile, sample_process(profile, "cc", 101, forked), "main/parse");
    sample_row(profile, sample_process(profile, "cc", 102, 0), "main/emit");
    SAMPLE_COLUMN(profile, METRIC_PEAK, 1, 0, 0, 4000);
    SAMPLE_COLUMN(profile, PER_PROCESS_PREFIX "peak", 5, 20, 300, 4000);
    SAMPLE_COLUMN(profile, METRIC_ALLOCS, 1, 2, 4, 8);
}

/* `note` is part of the only note, or NULL if there is to be none. */
static void assert_answer(const struct profile *profile, struct query_options options,
                          int64_t total, const char *note)
{
    struct query query;
    struct error error;
    assert_true(query_init(&query, profile, &options, &error));
    assert_int_equal(query.metric.total, total);
    struct notes notes = notes_collect(&query);
    assert_int_equal(notes.count, note != NULL);
    if (note && !strstr(notes.items[0].text, note))
        fail_msg("'%s' is not in: %s", note, notes.items[0].text);
    notes_free(&notes);
    query_free(&query);
}

#define OPTIONS(...) ((struct query_options){__VA_ARGS__})

TEST(one_process_has_its_own_peak_and_other_selections_say_that_they_do_not)
{
    struct profile profile;
    make_tree(&profile);
    assert_answer(&profile, OPTIONS(0), 4001, NULL);
    assert_answer(&profile, OPTIONS(.process = "100"), 5, NULL);
    assert_answer(&profile, OPTIONS(.process = "101"), 300, NULL);
    assert_answer(&profile, OPTIONS(.process = "101", .metric = METRIC_ALLOCS), 6, NULL);
    assert_answer(&profile, OPTIONS(.process = "cc"), 4000, "whole run's total was highest");
    assert_answer(&profile, OPTIONS(.thread = "100"), 1, "whole run's total was highest");
    assert_answer(&profile, OPTIONS(.process = "100", .thread = "100"), 5, "total of app");
    assert_answer(&profile, OPTIONS(.focus = "^p", .metric = METRIC_ALLOCS), 5, NULL);
    assert_answer(&profile, OPTIONS(.focus = "^p", .ignore = "lan", .metric = "allocs"), 4, NULL);
    profile_free(&profile);
}

TEST(filters_add_up_and_take_lines_and_images)
{
    struct profile profile;
    make_tree(&profile);
    assert_answer(&profile, OPTIONS(.focus = "^p\nlan", .metric = "allocs"), 1, NULL);
    assert_answer(&profile, OPTIONS(.focus = "^p", .ignore = "lan\nparse", .metric = "allocs"), 0,
                  NULL);
    VEC_EACH (frame, profile.frames)
        if (strcmp(profile_text(&profile, profile.functions.items[frame->function].name),
                   "parse") == 0)
            frame->line = 30;
    assert_answer(&profile, OPTIONS(.focus = "app.c:30", .metric = "allocs"), 4, NULL);
    assert_answer(&profile, OPTIONS(.focus = "src/app.c:30", .metric = "allocs"), 4, NULL);
    assert_answer(&profile, OPTIONS(.process = "image:0"), 5, NULL);
    assert_answer(&profile, OPTIONS(.process = "image:0,1-2"), 300, "highest of these images");
    profile_free(&profile);
}

static void assert_failure(const struct profile *profile, struct query_options options,
                           const char *message)
{
    struct query query;
    struct error error;
    assert_false(query_init(&query, profile, &options, &error));
    assert_string_equal(error.message, message);
}

TEST(what_matches_nothing_says_what_there_is)
{
    struct profile profile;
    make_tree(&profile);
    assert_failure(&profile, OPTIONS(.metric = "cpu"),
                   "no metric 'cpu': --cpu off left it out; this profile has peak, allocs");
    assert_failure(&profile, OPTIONS(.process = "ld"),
                   "no process 'ld'; names: app, cc; ids: 100, 101, 102");
    assert_failure(&profile, OPTIONS(.process = "102", .thread = "100"),
                   "no thread '100'; names: none; ids: 102");
    assert_failure(&profile, OPTIONS(.focus = "prase"),
                   "no function matches 'prase'; did you mean 'parse'?");
    assert_failure(&profile, OPTIONS(.focus = "pp.c:7"),
                   "no stack passes through pp.c:7; 'cairn top --by line --cum -n 0' lists lines");
    static const char *const bad_lists[] = {"image:", "image:1,", "image:2-1", "image:0-9",
                                            "image:x"};
    for (size_t i = 0; i < COUNT_OF(bad_lists); i++) {
        struct query query;
        struct error error;
        assert_false(query_init(&query, &profile, &OPTIONS(.process = bad_lists[i]), &error));
    }
    profile_free(&profile);
}

TEST(whatever_is_inexact_gets_a_note)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main");
    sample_row(&profile, 0, PROFILE_TRUNCATED "/jit");
    sample_row(&profile, 0, "main/app+0x12");
    SAMPLE_COLUMN(&profile, "clean", 8, 0, 0);
    SAMPLE_COLUMN(&profile, "cut", 6, 2, 0);
    SAMPLE_COLUMN(&profile, "bare", 4, 0, 4);
    assert_answer(&profile, OPTIONS(0), 8, NULL);
    assert_answer(&profile, OPTIONS(.metric = "cut"), 8, "25.0% of 'cut' is in stacks marked");
    assert_answer(&profile, OPTIONS(.metric = "bare"), 8, "50.0% of 'bare' is in code without");
    profile.modules.items[0].symbols = PROFILE_SYMBOLS_NONE;
    assert_answer(&profile, OPTIONS(.metric = "bare"), 8, "/bin/app, whose symbols could not");
    profile.lost_events = 3;
    assert_answer(&profile, OPTIONS(0), 8, "Events lost: at least 3");
    profile.lost_events = profile.processes.items[0].allocator = 0;
    assert_answer(&profile, OPTIONS(0), 8, "heap of app was not seen");
    note_add_subject(notes_add(&profile.notes, NOTE_NOT_FOLLOWED, "app is static"), "app");
    assert_answer(&profile, OPTIONS(0), 8, "app is static");
    profile_free(&profile);
}

static void assert_charged(const char *stack, struct query_options options, const char *function)
{
    struct profile profile;
    struct query query;
    struct error error;
    sample_init(&profile);
    sample_row(&profile, 0, stack);
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 1);
    assert_true(query_init(&query, &profile, &options, &error));
    struct table table = table_build(&query, &query.metric, (struct table_options){0});
    assert_string_equal(table.rows.items[0].place.name, function);
    table_free(&table);
    query_free(&query);
    profile_free(&profile);
}

TEST(rows_all_along_a_long_run_of_wrappers_go_to_its_caller)
{
    struct profile profile;
    struct query query;
    struct error error;
    sample_init(&profile);
    uint32_t caller = sample_call(&profile, 0, sample_location(&profile, "f")), stack = caller;
    uint32_t wrapper = sample_location(&profile, "std::copy");
    for (int i = 0; i < 100; i++)
        stack = sample_call(&profile, stack, wrapper);
    for (; stack; stack--)
        VEC_PUSH(profile.rows, (struct profile_row){0, stack, 0});
    assert_true(query_init(&query, &profile, &OPTIONS(0), &error));
    for (size_t row = 0; row < profile.rows.count; row++)
        assert_int_equal(row_site(&query, row).stack, caller);
    query_free(&query);
    profile_free(&profile);
}

TEST(wrappers_at_the_leaf_are_folded_into_their_caller)
{
    const char *const pool[] = {"^pool_"};
    assert_charged("main/f|std::allocator<int>::allocate/operator new[]", OPTIONS(0), "f");
    assert_charged("f/alloc::raw_vec::finish_grow|__rust_alloc", OPTIONS(0), "f");
    assert_charged("main/std::sort<int*>/less", OPTIONS(0), "less");
    assert_charged("main/xmalloc_stats", OPTIONS(0), "xmalloc_stats");
    assert_charged("f/Node::operator new", OPTIONS(0), "f");
    assert_charged("f/<&mut alloc::string::String as core::fmt::Write>::write", OPTIONS(0), "f");
    assert_charged("f/sqlite3Malloc/app+0x12", OPTIONS(0), "f");
    assert_charged("f/std::sort<int*>/app+0x12", OPTIONS(0), "app+0x12");
    assert_charged("xstrdup/xmalloc", OPTIONS(0), "xmalloc");
    assert_charged(PROFILE_TRUNCATED "/xmalloc", OPTIONS(0), "xmalloc");
    assert_charged("f/xmalloc", OPTIONS(.keep_wrappers = true), "xmalloc");

    struct query_options named = {.alloc_fns = pool, .alloc_fn_count = 1};
    assert_charged("f/xstrdup/pool_get|pool_grow/xmalloc", named, "f");
    assert_charged("pool_test/f", named, "f");
    named.keep_wrappers = true;
    assert_charged("f/xstrdup/pool_get|pool_grow/xmalloc", named, "xstrdup");
}

TEST(one_or_two_samples_earn_no_note)
{
    for (int64_t count = 1; count <= 4; count++) {
        struct profile profile;
        sample_init(&profile);
        sample_row(&profile, 0, "main/work");
        sample_row(&profile, 0, PROFILE_TRUNCATED "/work");
        SAMPLE_COLUMN(&profile, METRIC_SAMPLES, 8 - count, count);
        assert_answer(&profile, OPTIONS(.metric = METRIC_SAMPLES), 8,
                      count > 2 ? PROFILE_TRUNCATED : NULL);
        profile_free(&profile);
    }
}

TEST(thousands_of_processes_fold_into_a_few_rows_that_lose_no_allocation)
{
    enum { CHILDREN = 5000, MAX_ROWS = 10 };
    struct profile profile;
    sample_init(&profile);
    for (uint32_t i = 0; i < CHILDREN; i++) {
        char name[16];
        snprintf(name, sizeof name, "tool%u", i % 7);
        sample_row(&profile, sample_process(&profile, name, 200 + i, i / 2), "main");
    }
    int64_t *peak = profile_add_column(&profile, PER_PROCESS_PREFIX "peak", PROFILE_UNIT_BYTES);
    int64_t *allocs = profile_add_column(&profile, METRIC_ALLOCS, PROFILE_UNIT_COUNT);
    for (size_t row = 0; row < CHILDREN; row++)
        allocs[row] = 2, peak[row] = row == 1234 ? 1 << 20 : 100;

    struct query query;
    struct error error;
    assert_true(query_init(&query, &profile, &OPTIONS(0), &error));
    struct process_list list = processes_list(&query);
    struct process_list outline = processes_outline(&profile, &list, MAX_ROWS);
    assert_int_equal(outline.rows.count, MAX_ROWS);
    assert_string_equal(outline.rows.items[0].name, "app");
    struct process_row sum = {0};
    VEC_EACH (row, outline.rows) {
        sum.count += row->count;
        sum.allocations += row->allocations;
        if (row->peak_bytes == 1 << 20)
            sum.process = row->process;
    }
    assert_int_equal(sum.count, CHILDREN + 1);
    assert_int_equal(sum.allocations, 2 * CHILDREN);
    assert_ptr_equal(sum.process, &profile.processes.items[1235]);
    VEC_FREE(outline.rows);
    VEC_FREE(list.rows);
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_process_has_its_own_peak_and_other_selections_say_that_they_do_not),
        cmocka_unit_test(filters_add_up_and_take_lines_and_images),
        cmocka_unit_test(what_matches_nothing_says_what_there_is),
        cmocka_unit_test(whatever_is_inexact_gets_a_note),
        cmocka_unit_test(rows_all_along_a_long_run_of_wrappers_go_to_its_caller),
        cmocka_unit_test(wrappers_at_the_leaf_are_folded_into_their_caller),
        cmocka_unit_test(one_or_two_samples_earn_no_note),
        cmocka_unit_test(thousands_of_processes_fold_into_a_few_rows_that_lose_no_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
