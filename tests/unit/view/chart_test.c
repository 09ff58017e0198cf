#include "damage.h"
#include "sample_timeline.h"
#include "view/chart/chart.h"
#include "view/json/json.h"
#include "view/summary/summary_text.h"
#include "view/text/text.h"

static struct sample_truth truth;

static size_t column_height(const struct chart *chart, size_t column)
{
    size_t height = 0;
    for (size_t row = 0; row < chart->height; row++)
        height += chart_cell(chart, row, column).series != CHART_EMPTY;
    return height;
}

/* Beside the peak there is a spike half as high, which no stored instant saw. */
TEST(no_spike_is_hidden_at_any_width)
{
    struct profile profile;
    struct query query;
    struct error error;
    sample_timeline(&profile, &truth, 1, 6);
    profile.points.items[30].heap_bytes = profile.points.items[6].heap_bytes / 2;
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
    struct timeline timeline = timeline_build(&query);
    struct bands bands = bands_build(&timeline, BY_FUNCTION, CHART_MAX_BANDS);
    for (size_t width = 2; width < 130; width++) {
        struct chart chart = chart_draw(&timeline, &bands, width, 10);
        size_t spike = chart_column(&timeline, width, profile.points.items[30].time_ns);
        assert_int_equal((uint64_t)chart.top, profile.points.items[6].heap_bytes);
        size_t peak = chart_column(&timeline, width, profile.peak_ns);
        for (size_t column = 0; column < peak; column++)
            assert_true(column_height(&chart, column) < 10);
        assert_int_equal(column_height(&chart, peak), 10);
        assert_int_equal(column_height(&chart, spike), 5);
        assert_int_equal(chart_cell(&chart, 6, spike).series, CHART_BETWEEN);
        assert_int_not_equal(chart_cell(&chart, 6, peak).series, CHART_BETWEEN);
        chart_free(&chart);
    }
    bands_free(&bands);
    timeline_free(&timeline);
    query_free(&query);
    profile_free(&profile);
}

TEST(each_series_has_its_own_glyph)
{
    for (unsigned series = 0; series <= CHART_EMPTY; series++) {
        assert_int_equal(text_width(chart_glyph(series)), 1);
        for (unsigned other = 0; other < series; other++)
            assert_string_not_equal(chart_glyph(series), chart_glyph(other));
    }
}

static bool print_views_of_time(FILE *stream, const struct profile *profile, uint64_t seed)
{
    static const struct query_options choices[] = {
        {0},
        {.at = "middle"},
        {.at = "peak"},
        {.at = "0"},
        {.from = "peak"},
        {.from = "0.1s", .to = "0.3s", .process = "child"},
        {.metric = METRIC_BYTES},
        {.time_unit = TIME_UNIT_BYTES},
        {.time_unit = TIME_UNIT_BYTES, .from = "20K"}};
    struct query query;
    struct error error;
    if (!query_init(&query, profile, &choices[seed % COUNT_OF(choices)], &error))
        return false;
    bool has_chart = timeline_report_check(&query, &error);
    struct terminal terminal = terminal_open(stream);
    if (has_chart) {
        struct timeline_report report = timeline_report_build(
            &query, (struct timeline_report_options){seed / 16 % BY_NAME, CHART_MAX_BANDS, 0});
        print_timeline(&terminal, &report, 1 + seed / 256 % 8);
        json_print_timeline(stream, &report, &(struct notes){0});
        timeline_report_free(&report);
    }
    struct summary summary = summary_build(&query, SUMMARY_SCREEN);
    print_summary(&terminal, &summary);
    json_print_summary(stream, &summary);
    summary_free(&summary);
    query_free(&query);
    return has_chart;
}

TEST(whatever_timeline_passes_validation_prints_as_plain_text)
{
    uint64_t seed = 1;
    size_t drawn = 0;
    for (int round = 0; round < 400; round++) {
        struct profile profile;
        sample_timeline(&profile, &truth, round % 8, round % SAMPLE_POINTS);
        drawn += print_damaged(&profile, SIZE_MAX, print_views_of_time, &seed);
    }
    assert_true(drawn > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_spike_is_hidden_at_any_width),
        cmocka_unit_test(each_series_has_its_own_glyph),
        cmocka_unit_test(whatever_timeline_passes_validation_prints_as_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
