#include "profile/packed_changes.h"
#include "record/snapshot/parts.h"
#include "unit.h"

enum { SAMPLED = 1, UNSAMPLED, KERNEL };

/* The rows have 800, 90 and 30 ms. */
static void check(uint64_t excess_ms, int64_t unsampled_ms, int64_t kernel_ms)
{
    struct profile profile;
    profile_init(&profile);
    for (uint32_t stack = SAMPLED; stack <= KERNEL; stack++)
        VEC_PUSH(profile.rows, (struct profile_row){0, stack, 0});
    packed_changes_add(packed_changes_new(&profile), (struct profile_change){0, 0});
    packed_changes_add(profile.packed_changes, (struct profile_change){1, 0});
    int64_t *values = profile_add_column(&profile, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
    packed_history_add(packed_history_new(&profile, METRIC_CPU, HISTORY_TOTAL), 1, 90000);
    values[0] = 800000, values[1] = 90000, values[2] = 30000;

    stolen_time_remove(&profile, excess_ms * 1000000, (uint32_t[]){UNSAMPLED, KERNEL});
    assert_int_equal(values[0], 800000);
    assert_int_equal(values[1], unsampled_ms * 1000);
    profile_unpack_changes(&profile, PROFILE_WHOLE);
    assert_int_equal(profile_find_column(&profile, METRIC_CPU)->changes[1], unsampled_ms * 1000);
    assert_int_equal(values[2], kernel_ms * 1000);
    profile_free(&profile);
}

TEST(an_excess_comes_out_of_the_labels_alone)
{
    check(0, 90, 30);
    check(60, 45, 15);
    check(122, 0, 0);
}

TEST(one_that_they_cannot_explain_stays)
{
    check(400, 90, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_excess_comes_out_of_the_labels_alone),
        cmocka_unit_test(one_that_they_cannot_explain_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
