#include "base/map.h"
#include "base/string_table.h"
#include "unit.h"

#include <stdio.h>

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 500 };
    uint64_t model[KEYS] = {0}, seed = 1;
    struct map map = {0};
    for (uint64_t step = 1; step < 100000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(map_get(&map, key << 12), model[key]);
        if (random_below(&seed, 2)) {
            map_put(&map, key << 12, step);
            model[key] = step;
        } else {
            assert_int_equal(map_remove(&map, key << 12), model[key]);
            model[key] = 0;
        }
    }
    size_t present = 0;
    for (size_t key = 0; key < KEYS; key++)
        present += model[key] != 0;
    assert_int_equal(map.count, present);
    map_free(&map);
}

TEST(equal_texts_get_equal_ids)
{
    struct string_table table = {0};
    assert_int_equal(string_table_add(&table, ""), 0);
    for (int round = 0; round < 2; round++)
        for (string_id id = 1; id < 1000; id++) {
            char text[32];
            snprintf(text, sizeof text, "a longer name %u", id);
            assert_int_equal(string_table_add(&table, text), id);
            assert_string_equal(string_table_get(&table, id), text);
        }
    string_table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(equal_texts_get_equal_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
