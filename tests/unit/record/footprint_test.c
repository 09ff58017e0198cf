#include "record/heap/footprint.h"
#include "unit.h"

enum { PAGES = 3000 };

TEST(covers_the_pages_that_were_added)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        bool covered[PAGES] = {0};
        struct footprint added = {0};
        uint64_t base = random_below(&seed, 1 << 30) * FOOTPRINT_PAGE;
        for (uint64_t count = random_below(&seed, 20); count--;) {
            uint64_t start = random_below(&seed, PAGES / 2 * FOOTPRINT_PAGE);
            uint64_t end = start + 1 + random_below(&seed, (count % 4 ? 5 : 700) * FOOTPRINT_PAGE);
            footprint_add(&added, base + start, base + end);
            for (uint64_t page = start / FOOTPRINT_PAGE; page * FOOTPRINT_PAGE < end; page++)
                covered[page] = true;
        }
        struct footprint copy = footprint_copy(&added);
        uint64_t bytes = 0, limit = base + PAGES * FOOTPRINT_PAGE;
        for (uint64_t page = 0; page < PAGES; page++) {
            uint64_t start = base + page * FOOTPRINT_PAGE;
            assert_int_equal(footprint_next_gap(&copy, start, limit).start != start, covered[page]);
            assert_int_equal(footprint_overlap(&copy, base, start), bytes);
            bytes += covered[page] ? FOOTPRINT_PAGE : 0;
        }
        assert_int_equal(copy.bytes, bytes);
        footprint_free(&copy);
        footprint_free(&added);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(covers_the_pages_that_were_added)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
