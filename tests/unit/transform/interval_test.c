#include "query/advice/findings.h"
#include "query/notes/notes.h"
#include "sample_profile.h"
#include "transform/subtraction.h"

enum { POINTS = 200, SAMPLE_BYTES = 512 << 10 };
#define SECOND_NS UINT64_C(1000000000)

/* Whether a line that held this many samples at each second is found to grow. */
static bool grows(const int64_t samples[POINTS], bool is_sampled)
{
    struct profile profile;
    sample_init(&profile);
    profile.ending = PROFILE_ENDING_RUNNING;
    profile.duration_ns = POINTS * SECOND_NS;
    profile.sample_bytes = is_sampled ? SAMPLE_BYTES : 0;
    sample_row(&profile, 0, "main/site");
    for (uint32_t i = 0; i < POINTS; i++) {
        VEC_PUSH(profile.points, (struct profile_point){(i + 1) * SECOND_NS, POINT_LAST,
                                                        .busiest_thread = PROFILE_NONE});
        VEC_PUSH(profile.changes, (struct profile_change){0, i});
    }
    SAMPLE_COLUMN(&profile, METRIC_LIVE, samples[POINTS - 1] * SAMPLE_BYTES);
    int64_t *changes = profile_add_history(&profile, METRIC_LIVE, HISTORY_LEVEL);
    for (size_t i = 0; i < POINTS; i++)
        changes[i] = (samples[i] - (i ? samples[i - 1] : 0)) * SAMPLE_BYTES;

    struct query query;
    struct error error;
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &error));
    bool is_found = findings_build(&query).count;
    query_free(&query);
    profile_free(&profile);
    return is_found;
}

/* A cache of constant size, of which one entry in 64 is a sample. */
static void turn_over(int64_t samples[POINTS], uint64_t *seed)
{
    enum { ENTRIES = 4096, REPLACED_PER_SECOND = 20, ONE_IN = 64 };
    bool is_sample[ENTRIES] = {0};
    int64_t count = 0;
    for (int i = -ENTRIES; i < POINTS * REPLACED_PER_SECOND; i++) {
        bool *entry = &is_sample[(i + ENTRIES) % ENTRIES];
        count -= *entry;
        count += *entry = random_below(seed, ONE_IN) == 0;
        if (i >= 0)
            samples[i / REPLACED_PER_SECOND] = count;
    }
}

TEST(chance_alone_makes_no_line_grow)
{
    uint64_t seed = 1;
    int misleading = 0;
    for (int run = 0; run < 3000; run++) {
        int64_t samples[POINTS];
        turn_over(samples, &seed);
        assert_false(grows(samples, true));
        misleading += grows(samples, false);
    }
    assert_true(misleading > 0);
}

TEST(a_leak_that_starts_late_is_found_and_one_that_has_stopped_is_not)
{
    int64_t late[POINTS], stopped[POINTS];
    for (int64_t i = 0; i < POINTS; i++) {
        late[i] = i < 150 ? 0 : i - 150;
        stopped[i] = i < 120 ? i : 120;
    }
    assert_true(grows(late, true));
    assert_false(grows(stopped, true));
}

/* Three processes have costs under one stack. The second has been folded by the later snapshot. */
TEST(a_pools_peak_in_a_later_interval_is_not_called_exact)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 8);
    SAMPLE_COLUMN(&profile, POOL_PREFIX "nodes:peak", 0);
    profile.interval_of = SECOND_NS;
    for (uint64_t interval = 0; interval < 2; interval++) {
        profile.start_unix_ns = profile.interval_of + interval * SECOND_NS;
        struct query query;
        struct error error;
        assert_true(query_init(&query, &profile, &(struct query_options){.pool = "nodes"}, &error));
        struct notes notes = notes_collect(&query);
        assert_int_equal(query.metric.instant.highest_stored, interval);
        assert_int_equal(notes.count, interval);
        notes_free(&notes);
        query_free(&query);
    }
    profile_free(&profile);
}

TEST(what_a_folded_process_had_cost_is_taken_from_its_group)
{
    struct profile earlier, later;
    sample_init(&earlier);
    sample_init(&later);
    sample_process(&earlier, "worker", 101, 0);
    sample_process(&earlier, "worker", 102, 0);
    sample_process(&later, "worker", 102, 0);
    later.processes.items[1].count = 9;
    for (uint32_t thread = 0; thread < 3; thread++)
        VEC_PUSH(earlier.rows, (struct profile_row){thread, 0, 0});
    for (uint32_t thread = 0; thread < 2; thread++)
        VEC_PUSH(later.rows, (struct profile_row){thread, 0, 0});

    struct subtraction subtraction = subtraction_begin(&earlier, &later);
    int64_t before[] = {10, 5, 100}, totals[] = {30, 107}, levels[] = {3, 107};
    subtract_totals(&subtraction, totals, before);
    subtract_levels(&subtraction, levels, before);
    assert_memory_equal(totals, ((int64_t[]){20, 2}), sizeof totals);
    assert_memory_equal(levels, ((int64_t[]){-7, 2}), sizeof levels);
    subtraction_free(&subtraction);
    profile_free(&later);
    profile_free(&earlier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_alone_makes_no_line_grow),
        cmocka_unit_test(a_leak_that_starts_late_is_found_and_one_that_has_stopped_is_not),
        cmocka_unit_test(a_pools_peak_in_a_later_interval_is_not_called_exact),
        cmocka_unit_test(what_a_folded_process_had_cost_is_taken_from_its_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
