#include "profile/packed.h"
#include "unit.h"

static void check_varint(uint64_t value)
{
    uint8_t bytes[PACKED_NUMBER_BYTES], *end = packed_put(bytes, value), *at = bytes;
    for (; value >= 0x80; value >>= 7)
        assert_int_equal(*at++, value % 0x80 + 0x80);
    assert_int_equal(*at++, value);
    assert_ptr_equal(at, end);
}

TEST(varints_of_every_length_are_the_shortest)
{
    uint64_t seed = 1;
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t power = (uint64_t)1 << bit;
        check_varint(power - 1);
        check_varint(power);
        for (int i = 0; i < 100; i++)
            check_varint(power + random_below(&seed, power));
    }
    check_varint(UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(varints_of_every_length_are_the_shortest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
