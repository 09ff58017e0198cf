#include "profile/packed_changes.h"
#include "unit.h"

#include "base/memory.h"

enum { CHANGES = 5000 };

static const char *const metrics[] = {METRIC_LIVE, METRIC_ALLOCS, METRIC_BYTES, METRIC_CPU};

/* The columns have ever fewer amounts, and the last has none. */
static void fill(struct profile *profile, struct profile_change *changes,
                 int64_t amounts[][CHANGES])
{
    uint64_t seed = 1;
    profile_init(profile);
    struct packed_changes *packed = packed_changes_new(profile);
    for (uint32_t i = 0, row = 0; i < CHANGES; i++, row += (uint32_t)random_below(&seed, 3)) {
        changes[i] = (struct profile_change){row, (uint32_t)random_below(&seed, 900)};
        packed_changes_add(packed, changes[i]);
    }
    for (size_t column = 0; column < COUNT_OF(metrics); column++) {
        profile_add_column(profile, metrics[column], PROFILE_UNIT_COUNT);
        struct packed_history *history =
            packed_history_new(profile, metrics[column], HISTORY_TOTAL);
        for (size_t i = 0; i < CHANGES; i++) {
            bool is_set = column + 1 < COUNT_OF(metrics) && !random_below(&seed, 1 << 4 * column);
            amounts[column][i] = is_set ? (int64_t)random_below(&seed, 1ull << i % 48) - 500 : 0;
            packed_history_add(history, i, amounts[column][i]);
        }
    }
}

TEST(a_file_and_unpacking_both_give_the_changes_back)
{
    static struct profile_change changes[CHANGES];
    static int64_t amounts[COUNT_OF(metrics)][CHANGES];
    struct profile profiles[2];
    fill(&profiles[0], changes, amounts);
    profile_expand_changes(&profiles[0], PROFILE_TOTALS);
    assert_non_null(profile_find_column(&profiles[0], METRIC_LIVE)->changes);
    assert_null(profile_find_column(&profiles[0], METRIC_ALLOCS)->changes);

    size_t size;
    uint8_t *bytes = profile_encode(&profiles[0], &size);
    profile_init(&profiles[1]);
    assert_true(profile_decode(&profiles[1], bytes, size, PROFILE_WHOLE, &(struct error){0}));
    free(bytes);
    profile_unpack_changes(&profiles[0], PROFILE_WHOLE);
    for (struct profile *profile = profiles; profile < profiles + 2; profile++) {
        assert_null(profile->packed_changes);
        assert_int_equal(profile->changes.count, CHANGES);
        assert_memory_equal(profile->changes.items, changes, sizeof changes);
        for (size_t column = 0; column < COUNT_OF(metrics); column++)
            assert_memory_equal(profile_find_column(profile, metrics[column])->changes,
                                amounts[column], sizeof amounts[column]);
        profile_free(profile);
    }
}

TEST(a_history_whose_sums_would_overflow_is_left_out)
{
    struct profile profile;
    profile_init(&profile);
    profile_add_column(&profile, METRIC_LIVE, PROFILE_UNIT_BYTES);
    struct packed_changes *changes = packed_changes_new(&profile);
    struct packed_history *history = packed_history_new(&profile, METRIC_LIVE, HISTORY_LEVEL);
    for (uint32_t i = 0; i < 2; i++) {
        packed_history_add(history, i, i ? -1 : INT64_MAX);
        packed_changes_add(changes, (struct profile_change){0, i});
    }
    profile_unpack_changes(&profile, PROFILE_WHOLE);
    assert_int_equal(profile.columns.items[0].history, HISTORY_NONE);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_and_unpacking_both_give_the_changes_back),
        cmocka_unit_test(a_history_whose_sums_would_overflow_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
