#include "record/common/index_table.h"
#include "unit.h"

#include "base/vec.h"

static uint64_t key_at(const void *keys, uint32_t index)
{
    return ((const uint64_t *)keys)[index];
}

/* As in the tree of stacks, most items may be left out of the table. */
TEST(agrees_with_a_map)
{
    uint64_t seed = 1;
    for (uint64_t most_skipped = 1; most_skipped < 300; most_skipped *= 4) {
        VEC(uint64_t) keys = {0};
        VEC_RESERVE(keys, 1);
        struct index_table table = {0};
        struct map known = {0};
        for (int step = 0; step < 20000; step++) {
            for (uint64_t skipped = random_below(&seed, most_skipped); skipped--;)
                VEC_PUSH(keys, UINT64_MAX);
            uint64_t key = random_below(&seed, 10000) << 20;
            uint32_t index = index_table_intern(&table, (struct keyed_items){keys.items, key_at},
                                                key, (uint32_t)keys.count);
            if (!map_get(&known, key))
                map_put(&known, key, VEC_PUSH(keys, key) + 1);
            assert_int_equal(index + 1, map_get(&known, key));
        }
        assert_int_equal(table.count, known.count);
        index_table_free(&table);
        map_free(&known);
        VEC_FREE(keys);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_map)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
