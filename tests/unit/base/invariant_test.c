#include "unit.h"

#include "base/invariant.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(the_build_under_test_stops_at_a_broken_invariant)
{
    pid_t child = fork();
    INVARIANT(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGILL, SIG_DFL); /* cmocka would catch the trap */
        INVARIANT(getpid() == 0);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_build_under_test_stops_at_a_broken_invariant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
