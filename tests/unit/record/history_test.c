#include "record/timeline/history.h"
#include "unit.h"

#include <stdlib.h>

enum { ENTRIES = 1000, STAMPS_PER_CELL = 10 };

static uint64_t own_cell(const void *context, uint64_t stamp)
{
    return stamp / *(const uint64_t *)context;
}

/* Its values lie on both sides of every power of two, and of its negative. */
static struct history_entry entry_at(uint64_t stamp)
{
    struct history_entry entry = {.stamp = stamp};
    for (unsigned i = 0; i < HISTORY_MAX_VALUES; i++) {
        uint64_t value = ((uint64_t)1 << (stamp + 11 * (uint64_t)i) % 64) - (stamp >> 6 & 1);
        entry.values[i] = (int64_t)(stamp >> 7 & 1 ? ~value : value);
    }
    return entry;
}

/* Returns how many entries are left. The last of each cell must be among them. */
static size_t write_and_read(uint64_t stamps_per_cell)
{
    struct history_kind kind = {HISTORY_MAX_VALUES, own_cell, &stamps_per_cell};
    struct history *history = NULL;
    for (uint64_t stamp = 1; stamp < ENTRIES; stamp++) {
        struct history_entry entry = entry_at(stamp);
        history_add(&history, &kind, &entry);
    }
    struct history_entry present = entry_at(ENTRIES), entry;
    struct history_reader reader = history_open(history, &present);
    size_t count = 0, ends_of_cells = 0;
    for (; history_next(&reader, &entry); count++) {
        struct history_entry expected = entry_at(entry.stamp);
        assert_memory_equal(&entry, &expected, sizeof entry);
        ends_of_cells += entry.stamp % stamps_per_cell == stamps_per_cell - 1;
    }
    assert_int_equal(ends_of_cells, ENTRIES / stamps_per_cell);
    assert_int_equal(count, history_count(history));
    free(history);
    return count;
}

TEST(numbers_of_every_length_come_back)
{
    assert_int_equal(write_and_read(1), ENTRIES);
}

TEST(thinning_keeps_the_last_entry_of_each_cell)
{
    assert_in_range(write_and_read(STAMPS_PER_CELL), ENTRIES / STAMPS_PER_CELL, ENTRIES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_come_back),
        cmocka_unit_test(thinning_keeps_the_last_entry_of_each_cell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
