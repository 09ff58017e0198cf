#include "symbol/elf/range_index.h"
#include "unit.h"

enum { MAX_RANGES = 60, SPAN = 700 };

TEST(finds_what_a_scan_finds)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct range added[MAX_RANGES];
        struct range_index index = {0};
        uint64_t base = random_next(&seed) >> (1 + round % 63);
        uint32_t count = (uint32_t)random_below(&seed, MAX_RANGES);
        for (uint32_t i = 0; i < count; i++) {
            uint64_t start = base + 4 * random_below(&seed, SPAN / 4);
            added[i] = (struct range){start, start + random_below(&seed, i % 8 ? 20 : SPAN), i, 0};
            range_index_add(&index, added[i].start, added[i].end, i);
        }
        range_index_sort(&index);

        for (uint64_t address = base; address < base + 2 * SPAN; address++) {
            const struct range *expected = NULL, *found = range_index_find(&index, address);
            for (const struct range *range = added; range < added + count; range++)
                if (range->start <= address && address < range->end &&
                    (!expected || range->start >= expected->start))
                    expected = range;
            assert_int_equal(found ? found->value + 1 : 0, expected ? expected->value + 1 : 0);
        }
        range_index_free(&index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_what_a_scan_finds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
