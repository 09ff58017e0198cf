#include "unit.h"

#include "base/thread.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void *count_run(void *runs)
{
    ++*(int *)runs;
    return NULL;
}

/* The filter holds for this thread alone. */
static void *begin_without_threads(void *errand)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof steps / sizeof *steps, steps});
    struct errand *asked = errand;
    *asked = errand_begin("refused", asked->run, asked->argument);
    return NULL;
}

TEST(an_errand_is_run_once_with_a_thread_or_without)
{
    int runs = 0;
    struct errand errand = {count_run, .argument = &runs};
    pthread_join(start_thread("confined", begin_without_threads, &errand), NULL);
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
