#include "base/memory.h"
#include "compare/timing.h"
#include "query/compare/statistics.h"
#include "unit.h"

#include <math.h>
#include <string.h>

enum { MAX_RUNS = 40, TRIES = 1000 };

static const double steady[] = {983, 1012, 961, 990, 1031, 975, 958, 1003, 987, 969};

TEST(the_typical_value_and_the_spread_ignore_stalls)
{
    double values[] = {10, 9000, 12, 11, 13, 9, 8, 14, 15, 7000};
    assert_float_equal(statistics_typical(values, 10), 12.5, 1e-6);
    assert_float_equal(statistics_spread(values, 10), 1.4826 * 2.5, 1e-6);
    assert_float_equal(statistics_typical(values, 2), 4505, 1e-6);
}

/* The differences of these two are 0 to count² - 1, once each, so the interval starts at the
 * critical value of U. The values are those of the usual two-sided tables; above 20 runs, the
 * normal approximation is one rank more cautious. */
TEST(intervals_have_the_ranks_of_the_tables)
{
    static const struct {
        size_t count;
        enum confidence confidence;
        double critical;
    } cases[] = {{4, CONFIDENCE_95, 0},    {5, CONFIDENCE_95, 2},       {5, CONFIDENCE_99, 0},
                 {10, CONFIDENCE_95, 23},  {10, CONFIDENCE_99, 16},     {20, CONFIDENCE_95, 127},
                 {20, CONFIDENCE_99, 105}, {30, CONFIDENCE_95, 317 - 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t count = cases[i].count;
        double old[MAX_RUNS], new[MAX_RUNS];
        for (size_t run = 0; run < count; run++) {
            old[run] = -(double)run;
            new[run] = (double)(run * count);
        }
        struct bracket shift = statistics_shift(old, new, count, cases[i].confidence);
        assert_float_equal(shift.low, cases[i].critical, 0);
        assert_float_equal(shift.high, (double)(count * count - 1) - cases[i].critical, 0);
    }
}

TEST(three_runs_get_students_interval)
{
    struct bracket shift =
        statistics_shift((double[]){1, 2, 3}, (double[]){11, 12, 13}, 3, CONFIDENCE_95);
    assert_float_equal(shift.low, 10 - 2.776 * sqrt(2.0 / 3), 1e-4);
    assert_float_equal(shift.high, 10 + 2.776 * sqrt(2.0 / 3), 1e-4);
}

TEST(a_stall_in_the_faster_variant_hides_nothing)
{
    double fast[] = {437, 445, 429, 5000, 440, 452, 431, 426, 438, 449};
    struct speedup speedup = statistics_speedup(steady, fast, 10);
    assert_int_equal(speedup.verdict, VERDICT_FASTER);
    assert_float_equal(speedup.ratio, 2.24, 0.01);
    assert_true(speedup.interval.low > 2.1 && speedup.interval.high < 2.35);

    struct speedup reverse = statistics_speedup(fast, steady, 10);
    assert_int_equal(reverse.verdict, VERDICT_SLOWER);
    assert_float_equal(reverse.interval.low, 1 / speedup.interval.high, 1e-6);
}

TEST(stalls_make_no_difference)
{
    double stalled[10];
    memcpy(stalled, steady, sizeof stalled);
    stalled[0] = stalled[1] = stalled[2] = 4000;
    assert_int_equal(statistics_speedup(steady, stalled, 10).verdict, VERDICT_SAME);
}

TEST(under_one_percent_is_no_difference_however_sure)
{
    double old[] = {1000, 1000, 1000, 1000, 1000}, new[] = {995, 995, 995, 995, 995};
    assert_int_equal(statistics_speedup(old, old, 5).verdict, VERDICT_SAME);
    assert_int_equal(statistics_speedup(old, new, 5).verdict, VERDICT_SAME);
    assert_int_equal(statistics_speedup(old, (double[]){985, 985, 985, 985, 985}, 5).verdict,
                     VERDICT_FASTER);
}

static double random_share(uint64_t *seed)
{
    return (double)random_below(seed, 1 << 20) / (1 << 20);
}

/* Times on a machine that slows down as they go, with jitter and a stall in one run of ten. */
static struct speedup simulate(uint64_t *seed, size_t count, double ratio)
{
    double times[2][MAX_RUNS], load = 1;
    for (size_t round = 0; round < count; round++) {
        for (size_t turn = 0; turn < 2; turn++) {
            size_t variant = timing_order(round, turn, 2);
            double stall = random_below(seed, 10) ? 0 : 2 * random_share(seed);
            load *= 1 + 0.01 * random_share(seed);
            times[variant][round] =
                (variant ? 1 : ratio) * load * (1 + 0.2 * random_share(seed) + stall);
        }
    }
    return statistics_speedup(times[0], times[1], count);
}

TEST(a_noisy_machine_rarely_makes_a_difference_up)
{
    static const size_t counts[] = {2, 3, 5, 10, 30};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int wrong = 0;
        for (int try = 0; try < TRIES; try++)
            wrong += simulate(&seed, counts[i], 1).verdict != VERDICT_SAME;
        assert_in_range(wrong, 0, TRIES / 50);
    }
}

TEST(a_noisy_machine_rarely_hides_a_difference_or_misplaces_it)
{
    uint64_t seed = 2;
    int found = 0, covered = 0;
    for (int try = 0; try < TRIES; try++) {
        struct speedup speedup = simulate(&seed, 10, 2);
        found += speedup.verdict == VERDICT_FASTER;
        covered += speedup.interval.low <= 2 && 2 <= speedup.interval.high;
    }
    assert_in_range(found, TRIES * 90 / 100, TRIES);
    assert_in_range(covered, TRIES * 95 / 100, TRIES);
}

TEST(the_order_favours_no_variant)
{
    enum { MOST = 5 };
    for (size_t count = 2; count <= MOST; count++) {
        size_t turns[MOST][MOST] = {0}, before[MOST][MOST] = {0};
        for (size_t round = 0; round < 2 * count; round++) {
            for (size_t turn = 0; turn < count; turn++) {
                turns[timing_order(round, turn, count)][turn]++;
                for (size_t later = turn + 1; later < count; later++)
                    before[timing_order(round, turn, count)][timing_order(round, later, count)]++;
            }
        }
        for (size_t a = 0; a < count; a++) {
            for (size_t b = 0; b < count; b++) {
                assert_int_equal(turns[a][b], 2);
                assert_int_equal(before[a][b], a == b ? 0 : count);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_typical_value_and_the_spread_ignore_stalls),
        cmocka_unit_test(intervals_have_the_ranks_of_the_tables),
        cmocka_unit_test(three_runs_get_students_interval),
        cmocka_unit_test(a_stall_in_the_faster_variant_hides_nothing),
        cmocka_unit_test(stalls_make_no_difference),
        cmocka_unit_test(under_one_percent_is_no_difference_however_sure),
        cmocka_unit_test(a_noisy_machine_rarely_makes_a_difference_up),
        cmocka_unit_test(a_noisy_machine_rarely_hides_a_difference_or_misplaces_it),
        cmocka_unit_test(the_order_favours_no_variant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
