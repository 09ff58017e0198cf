#include "unit.h"

#include "os/thread.h"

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
static void *begin_without_threads(void *job)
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
    struct job *asked = job;
    *asked = job_start("refused", asked->run, asked->argument);
    return NULL;
}

TEST(a_job_is_run_once_with_a_thread_or_without)
{
    int runs = 0;
    struct job job = {count_run, .argument = &runs};
    pthread_join(start_thread("confined", begin_without_threads, &job), NULL);
    assert_false(job.has_thread);
    job_wait(job);
    assert_int_equal(runs, 1);

    job = job_start("granted", count_run, &runs);
    assert_true(job.has_thread);
    job_wait(job);
    assert_int_equal(runs, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_run_once_with_a_thread_or_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
