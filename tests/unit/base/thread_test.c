#include "unit.h"

#include "base/thread.h"

#include <sys/resource.h>

static void *count_run(void *runs)
{
    ++*(int *)runs;
    return NULL;
}

TEST(an_errand_is_run_once_with_a_thread_or_without)
{
    int runs = 0;
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}); /* no room for a stack */
    struct errand errand = errand_begin("refused", count_run, &runs);
    setrlimit(RLIMIT_AS, &limit);
    assert_false(errand.has_thread);
    errand_end(errand);
    assert_int_equal(runs, 1);

    errand = errand_begin("granted", count_run, &runs);
    assert_true(errand.has_thread);
    errand_end(errand);
    assert_int_equal(runs, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_errand_is_run_once_with_a_thread_or_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
