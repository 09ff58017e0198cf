#include "profile/file.h"
#include "query/advice/findings.h"
#include "query/holders/holder_tree.h"
#include "query/select/selection.h"
#include "sample_holders.h"

static void check_sums(const struct holder_node *node)
{
    EACH_SIDE (side) {
        int64_t sum = change_on(node->self, side) + change_on(node->other_bytes, side);
        for (size_t i = 0; i < node->child_count; i++)
            sum += change_on(node->children[i].bytes, side);
        assert_int_equal(sum, change_on(node->bytes, side));
    }
    for (size_t i = 0; i < node->child_count; i++)
        check_sums(&node->children[i]);
}

static int64_t bytes_through(const struct profile *profile, const char *mark, const char *pattern)
{
    struct error error;
    bool *functions = xcalloc(profile->functions.count, sizeof *functions);
    assert_true(pattern_match_functions(profile, pattern, functions, &error));
    bool *stacks = stacks_through_functions(profile, functions);
    int64_t sum = 0;
    VEC_EACH (holding, profile->holdings) {
        uint32_t scan = profile->holders.items[holding->holder].scan;
        if (stacks[holding->stack] &&
            strcmp(profile_text(profile, profile->scans.items[scan].mark), mark) == 0)
            sum += (int64_t)holding->bytes;
    }
    free(stacks);
    free(functions);
    return sum;
}

TEST(every_tree_adds_up_to_the_selected_blocks)
{
    for (uint64_t seed = 0; seed < 48; seed++) {
        struct profile profiles[SIDES];
        struct query queries[SIDES];
        struct error error;
        EACH_SIDE (side) {
            sample_random(&profiles[side], seed);
            sample_random_holders(&profiles[side], 2 * seed + side);
            assert_true(profile_validate(&profiles[side], &error));
            assert_true(query_init(&queries[side], &profiles[side],
                                   &(struct query_options){.focus = "^[ab]$"}, &error));
        }
        size_t count = 1 + seed % 2;
        struct holder_tree tree;
        struct holder_options options = {"warm", seed / 2 % 2, 0.03 * (double)(seed / 4 % 3),
                                         seed / 12};
        assert_true(holder_tree_build(&tree, &queries[SIDES - count], count, options, &error));
        check_sums(&tree.root);
        assert_int_equal(tree.root.bytes.new, bytes_through(&profiles[SIDE_NEW], "warm", "^[ab]$"));
        assert_int_equal(tree.root.bytes.old,
                         count == 1 ? 0 : bytes_through(&profiles[SIDE_OLD], "warm", "^[ab]$"));
        holder_tree_free(&tree);
        EACH_SIDE (side) {
            query_free(&queries[side]);
            profile_free(&profiles[side]);
        }
    }
}

static void begin(struct profile *profile, int64_t peak)
{
    sample_init(profile);
    sample_row(profile, 0, "main/fill/xmalloc");
    SAMPLE_COLUMN(profile, METRIC_PEAK, peak);
    SAMPLE_COLUMN(profile, PER_PROCESS_PREFIX "peak", peak);
}

/* The bytes at a moment, or -1 and the reason. */
static int64_t total_at(const struct profile *profile, const char *moment, struct error *error)
{
    struct query query;
    struct holder_tree tree;
    assert_true(query_init(&query, profile, &(struct query_options){0}, error));
    int64_t total =
        holder_tree_build(&tree, &query, 1, (struct holder_options){.moment = moment}, error)
            ? tree.root.bytes.new
            : -1;
    holder_tree_free(&tree);
    query_free(&query);
    return total;
}

TEST(the_peak_is_whichever_scan_came_nearest)
{
    struct profile profile;
    struct error error;
    begin(&profile, 1000);
    assert_int_equal(total_at(&profile, NULL, &error), -1);
    assert_non_null(strstr(error.message, "cairn record --holders"));
    notes_add(&profile.notes, NOTE_NOT_SCANNED, "A debugger was attached.");
    assert_int_equal(total_at(&profile, NULL, &error), -1);
    assert_non_null(strstr(error.message, "A debugger was attached."));

    sample_plain_scan(&profile, 0, MOMENT_END, "", 9, 300);
    assert_int_equal(total_at(&profile, NULL, &error), 300);
    assert_int_equal(total_at(&profile, "peak", &error), -1);
    assert_non_null(strstr(error.message, "--at can be: end"));

    sample_plain_scan(&profile, 0, MOMENT_PEAK, "", 5, 920);
    assert_int_equal(total_at(&profile, NULL, &error), 920);
    sample_plain_scan(&profile, 0, MOMENT_MARK, "full", 6, 990);
    assert_int_equal(total_at(&profile, "peak", &error), 990);
    profile.ending = profile.processes.items[0].ending = PROFILE_ENDING_RUNNING;
    assert_int_equal(total_at(&profile, NULL, &error), 300);
    profile_free(&profile);
}

TEST(marks_of_one_name_are_counted)
{
    struct profile profile;
    struct error error;
    begin(&profile, 1000);
    sample_plain_scan(&profile, 0, MOMENT_MARK, "round", 1, 100);
    sample_plain_scan(&profile, 0, MOMENT_MARK, "round", 2, 200);
    sample_plain_scan(&profile, 0, MOMENT_MARK, "end", 3, 300);
    assert_int_equal(total_at(&profile, "round", &error), 100);
    assert_int_equal(total_at(&profile, "round#1", &error), 100);
    assert_int_equal(total_at(&profile, "round#2", &error), 200);
    assert_int_equal(total_at(&profile, "end#1", &error), 300);
    assert_int_equal(total_at(&profile, "rond", &error), -1);
    assert_string_equal(error.message,
                        "the heap was not scanned at 'rond' (did you mean 'round'?); "
                        "--at can be: round, round#2, end#1");
    profile_free(&profile);
}

TEST(a_chain_of_any_depth_keeps_its_bytes)
{
    struct profile profile;
    struct error error;
    begin(&profile, 0);
    sample_scan(&profile, 0, MOMENT_END, "", 0);
    for (uint32_t i = 0, parent = PROFILE_NONE; i < 100000; i++) {
        parent = sample_holder(&profile, parent, HOLDER_FIELD, "next", "Node*");
        sample_holding(&profile, 0, "Node", 100);
    }
    assert_int_equal(total_at(&profile, NULL, &error), 10000000);
    profile_free(&profile);
}

TEST(a_finding_names_the_innermost_holder_that_dominates)
{
    for (uint64_t audit = 3; audit <= 9; audit += 6) {
        struct profile profile;
        struct query query;
        struct error error;
        begin(&profile, (int64_t)(audit + 6) << 20);
        sample_scan(&profile, 0, MOMENT_END, "", 0);
        uint32_t book = sample_holder(&profile, PROFILE_NONE, HOLDER_GLOBAL, "book", "Book*");
        const char *const fields[] = {"audit", "by_id", "by_name"};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            sample_holder(&profile, book, HOLDER_FIELD, fields[i], "");
            sample_holding(&profile, 0, "", (i ? 3 : audit) << 20);
        }
        assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
        struct findings findings = findings_build(&query);
        assert_int_equal(findings.count, 1);
        assert_string_equal(findings.items[0].holder, audit == 9 ? "book.audit" : "book");
        assert_int_equal(findings.items[0].bytes, 9 << 20);
        assert_string_equal(findings.items[0].place.name, "fill");
        query_free(&query);
        profile_free(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tree_adds_up_to_the_selected_blocks),
        cmocka_unit_test(the_peak_is_whichever_scan_came_nearest),
        cmocka_unit_test(marks_of_one_name_are_counted),
        cmocka_unit_test(a_chain_of_any_depth_keeps_its_bytes),
        cmocka_unit_test(a_finding_names_the_innermost_holder_that_dominates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
