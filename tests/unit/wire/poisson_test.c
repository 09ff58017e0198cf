#include "unit.h"
#include "wire/poisson.h"

#include <math.h>

TEST(a_gap_is_the_logarithm_of_its_random_number)
{
    static const uint64_t means[] = {1, 1000, 512 << 10, POISSON_MAX_MEAN};
    for (uint64_t seed = 0; seed < 100000; seed++) {
        uint64_t mean = means[seed % 4], generator = seed, copy = seed;
        double exact = -log((double)poisson_random(&copy) / 0x1p64) * (double)mean;
        double error = exact - (double)poisson_gap(&generator, mean), slack = (double)mean / 1e6;
        assert_true(error >= -slack && error < 1 + slack);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_is_the_logarithm_of_its_random_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
