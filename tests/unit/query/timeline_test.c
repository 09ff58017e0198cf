#include "query/timeline/timeline_report.h"
#include "sample_timeline.h"

static struct sample_truth truth;

static struct query ask(const struct profile *profile, struct query_options options)
{
    struct query query;
    struct error error;
    assert_true(query_init(&query, profile, &options, &error));
    return query;
}

static int64_t sum_rows(const int64_t *values)
{
    int64_t sum = 0;
    for (size_t row = 0; row < SAMPLE_ROWS; row++)
        sum += values[row];
    return sum;
}

static void check_range(const struct profile *profile, uint32_t from, uint32_t to,
                        uint32_t peak_point)
{
    /* Both are off by less than half the distance to the next point that has the heap. */
    char *start = xasprintf("%ums", 10 * (from + 1) + 7),
         *end = xasprintf("%ums", 10 * (to + 1) - 7);
    struct query query = ask(profile, (struct query_options){.from = start, .to = end});
    struct metric live = query_metric(&query, METRIC_LIVE),
                  bytes = query_metric(&query, METRIC_BYTES);
    assert_int_equal(bytes.bounds.from_ns, profile->points.items[from].time_ns);
    assert_memory_equal(live.values, truth.live[to], sizeof truth.live[to]);
    for (size_t row = 0; row < SAMPLE_ROWS; row++)
        assert_int_equal(bytes.values[row], truth.bytes[to][row] - truth.bytes[from][row]);

    int64_t highest = 0;
    for (uint32_t point = from; point <= to; point += 2)
        highest = MAX(highest, sum_rows(truth.live[point]));
    bool exact = peak_point > from && peak_point <= to;
    bool is_outdone = false;
    for (uint32_t point = from + 1; point <= to; point++)
        is_outdone |= (int64_t)profile->points.items[point].heap_bytes > highest;
    assert_int_equal(query.metric.instant.highest_stored, !exact && is_outdone);
    assert_int_equal(query.metric.total,
                     exact ? (int64_t)profile->points.items[peak_point].heap_bytes : highest);
    assert_false(query_knows(&query, METRIC_ALLOCS));
    metric_free(&bytes);
    metric_free(&live);
    query_free(&query);
    free(end);
    free(start);
}

TEST(every_range_has_the_true_figures)
{
    struct profile profile;
    sample_timeline(&profile, &truth, 1, 14);
    for (uint32_t from = 1; from < SAMPLE_POINTS; from += 2)
        for (uint32_t to = from + 2; to < SAMPLE_POINTS; to += 2)
            check_range(&profile, from, to, 14);
    profile_free(&profile);
}

TEST(a_range_that_starts_or_ends_at_the_peak_contains_it)
{
    for (uint32_t peak_point = 0; peak_point < SAMPLE_POINTS; peak_point++) {
        struct profile profile;
        sample_timeline(&profile, &truth, peak_point, peak_point);
        const struct query_options ranges[] = {{.from = "peak"}, {.to = "peak"}, {.at = "peak"}};
        for (size_t i = 0; i < COUNT_OF(ranges); i++) {
            struct query query = ask(&profile, ranges[i]);
            assert_int_equal(query.metric.total, profile.points.items[peak_point].heap_bytes);
            query_free(&query);
        }
        profile_free(&profile);
    }
}

TEST(series_stack_up_to_the_selection)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct profile profile;
        sample_timeline(&profile, &truth, seed, 14);
        bool amounts = seed % 2;
        struct query query = ask(
            &profile, (struct query_options){
                          .metric = amounts ? METRIC_BYTES : NULL, .focus = "a|b", .from = "40ms"});
        struct timeline_report report = timeline_report_build(
            &query, (struct timeline_report_options){BY_FUNCTION, 3, (double)seed / 40});
        const struct bands *bands = &report.bands;
        assert_int_equal(bands->instants.count, amounts ? 18 : 20);
        for (size_t i = 0; i < bands->instants.count; i++) {
            uint32_t point = bands->instants.items[i].stored;
            int64_t expected = point == PROFILE_NONE ? query.metric.total : 0,
                    sum = bands->other.values[i];
            for (size_t row = 0; point != PROFILE_NONE && row < SAMPLE_ROWS; row++)
                if (query.row_selected[row])
                    expected += amounts ? truth.bytes[point][row] - truth.bytes[point - 2][row]
                                        : truth.live[point][row];
            VEC_EACH (band, bands->largest)
                sum += band->values[i];
            assert_int_equal(sum, expected);
            assert_int_equal(bands->instants.items[i].total, expected);
        }
        timeline_report_free(&report);
        query_free(&query);
        profile_free(&profile);
    }
}

TEST(a_process_in_a_range_has_its_own_highest_instant)
{
    struct profile profile;
    sample_timeline(&profile, &truth, 3, 38);
    profile_add_column(&profile, PER_PROCESS_PREFIX "peak", PROFILE_UNIT_BYTES);
    profile.processes.items[1].peak_ns = profile.peak_ns;
    int64_t highest = 0;
    for (uint32_t point = 1; point <= 19; point += 2) {
        int64_t sum = 0;
        for (size_t row = 0; row < SAMPLE_ROWS; row++)
            sum += row_process(&profile, row) == 1 ? truth.live[point][row] : 0;
        highest = MAX(highest, sum);
    }
    struct query query = ask(&profile, (struct query_options){.process = "child", .to = "middle"});
    assert_int_equal(query.metric.total, highest);
    assert_true(query.metric.instant.highest_stored);
    query_free(&query);
    profile_free(&profile);
}

/* Parsing goes through many helpers and is interrupted once; then comes one long loop. */
TEST(phases_are_named_by_what_sets_them_apart)
{
    static const char *const stacks[] = {"main/run/parse/lex", "main/run/parse/reduce",
                                         "main/run/parse/look_up", "main/run/log",
                                         "main/run/solve/iterate/[kernel]"};
    struct profile profile;
    sample_init(&profile);
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        sample_row(&profile, 0, stacks[i]);
    for (uint32_t i = 0; i < 100; i++) {
        VEC_PUSH(profile.points, (struct profile_point){.time_ns = i + 1, .flags = POINT_LAST});
        uint32_t stack = profile.rows.items[i >= 40 ? 4 : i == 20 ? 3 : i % 3].stack;
        VEC_PUSH(profile.sightings, (struct profile_sighting){i, 0, stack, ACTIVITY_RUNNING});
    }
    struct query query = ask(&profile, (struct query_options){0});
    struct timeline_report report =
        timeline_report_build(&query, (struct timeline_report_options){0});
    const struct phase *phases = report.phases.all.items;
    assert_int_equal(report.phases.all.count, 2);
    assert_string_equal(phases[0].function, "parse");
    assert_string_equal(phases[1].function, "iterate");
    assert_int_equal(phases[0].end, 40);
    assert_int_equal(phases[1].start, 40);
    timeline_report_free(&report);
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_range_has_the_true_figures),
        cmocka_unit_test(a_range_that_starts_or_ends_at_the_peak_contains_it),
        cmocka_unit_test(series_stack_up_to_the_selection),
        cmocka_unit_test(a_process_in_a_range_has_its_own_highest_instant),
        cmocka_unit_test(phases_are_named_by_what_sets_them_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
