#include "record/ledger/roster.h"
#include "unit.h"

#include <stdio.h>

static void expect(struct roster *roster, uint32_t pid, const char *path)
{
    static struct wire_exec exec = {.verdict = EXEC_STATIC};
    exec.pid = pid;
    snprintf(exec.path, sizeof exec.path, "%s", path);
    roster_expect(roster, NULL, &exec, false, pid);
}

TEST(programs_that_never_report_are_all_counted_in_bounded_room)
{
    enum { RUNS = 20000 };
    static struct roster roster;
    expect(&roster, 1, "/bin/once");
    for (uint32_t pid = 2; pid < 2 + RUNS; pid++) {
        expect(&roster, pid, "/bin/often");
        assert_true(roster.expected.count <= (size_t)3 * ROSTER_EXPECTED_PER_FOLD);
    }
    assert_int_equal(roster.entries.count, 1);
    assert_int_equal(roster.entries.items[0].count + roster.expected.count, 1 + RUNS);
    assert_int_equal(roster.expected.items[0].pid, 1);

    size_t count = roster.expected.count;
    roster_stop_expecting(&roster, RUNS);
    assert_int_equal(roster.expected.count, count - 1);
    VEC_EACH (program, roster.expected)
        assert_int_not_equal(program->pid, RUNS);
    roster_free(&roster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_that_never_report_are_all_counted_in_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
