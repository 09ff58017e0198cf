#include "record/cpu/tracker.h"
#include "unit.h"

static size_t count_notes(uint64_t late_samples, uint64_t samples)
{
    struct perf_events events = {.period_ns = 1000000};
    struct cpu_tracker tracker = {&events, .samples = samples, .late_samples = late_samples};
    struct profile profile;
    profile_init(&profile);
    cpu_tracker_describe(&tracker, &profile);
    size_t count = profile.notes.count;
    profile_free(&profile);
    return count;
}

TEST(a_note_takes_three_late_stacks_and_over_one_in_a_hundred)
{
    assert_int_equal(count_notes(2, 2), 0);
    assert_int_equal(count_notes(3, 299), 1);
    assert_int_equal(count_notes(3, 300), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_note_takes_three_late_stacks_and_over_one_in_a_hundred),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
