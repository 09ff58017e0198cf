#include "unit.h"

#include "os/hold.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_NS 20000000000u
enum { THREADS = 3, ROUNDS = 200 };

static struct {
    _Atomic long turns, signals, interruptions, waiter, waiters_pointer, has_started, is_over;
} * shared;

static void count_signal(__attribute__((unused)) int signal)
{
    shared->signals++;
}

static void *wait_for_events(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int events = epoll_create1(0);
    shared->waiters_pointer = (long)__builtin_thread_pointer();
    shared->waiter = gettid();
    while (epoll_wait(events, &(struct epoll_event){0}, 1, -1) < 0)
        shared->interruptions++;
    return unused;
}

static void *turn(void *unused)
{
    for (;; usleep(50))
        shared->turns++;
    return unused;
}

static void run_threads(void)
{
    pthread_t thread;
    signal(SIGRTMIN, count_signal);
    pthread_create(&thread, NULL, wait_for_events, NULL);
    pthread_create(&thread, NULL, turn, NULL);
    for (shared->has_started = true;;)
        pause();
}

static void write_to_full_pipe(void)
{
    static char bytes[1 << 20];
    int ends[2];
    if (!pipe(ends) && write(ends[1], bytes, sizeof bytes))
        shared->interruptions++;
}

static pid_t start(void (*run)(void))
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run();
        _exit(0);
    }
    return child;
}

static pid_t start_threads(void)
{
    pid_t child = start(run_threads);
    while (!shared->waiter || !shared->turns || !shared->has_started)
        usleep(100);
    return child;
}

static void end(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

struct sight {
    size_t threads, stopped;
    bool stood_still, has_waiters_pointer, has_vectors;
};

static void look(const held_thread_list *threads, void *result)
{
    long turns = shared->turns;
    usleep(200);
    struct sight sight = {threads->count, .stood_still = shared->turns == turns};
    VEC_EACH (thread, *threads) {
        sight.stopped += thread->is_stopped;
        if (thread->id.tid == shared->waiter) {
            sight.has_waiters_pointer = (long)thread->thread_pointer == shared->waiters_pointer;
            sight.has_vectors = thread->vector_bytes >= 512;
        }
    }
    *(struct sight *)result = sight;
}

static void *send_signals(void *child)
{
    for (int i = 0; i < 10 * ROUNDS; i++, usleep(20))
        while (sigqueue(*(pid_t *)child, SIGRTMIN, (union sigval){0}))
            usleep(100);
    return NULL;
}

TEST(held_threads_stand_still_and_notice_nothing)
{
    pid_t child = start_threads();
    pthread_t sender;
    pthread_create(&sender, NULL, send_signals, &child);
    for (int round = 0; round < ROUNDS; round++) {
        struct sight sight;
        struct error error;
        assert_true(threads_hold(child, PATIENCE_NS, look, &sight, &error));
        assert_int_equal(sight.threads, THREADS);
        assert_true(sight.stood_still && sight.has_waiters_pointer && sight.has_vectors);
    }
    pthread_join(sender, NULL);
    for (int i = 0; i < 20000 && shared->signals < 10L * ROUNDS; i++)
        usleep(1000);
    assert_int_equal(shared->signals, 10 * ROUNDS);
    assert_int_equal(shared->interruptions, 0);
    end(child);
}

static void *send_ignored_signals(void *child)
{
    while (!shared->is_over)
        kill(*(pid_t *)child, SIGWINCH);
    return NULL;
}

TEST(ignored_signals_interrupt_no_thread)
{
    pid_t child = start_threads();
    pthread_t sender;
    pthread_create(&sender, NULL, send_ignored_signals, &child);
    for (int round = 0; round < ROUNDS / 4; round++)
        assert_true(threads_hold(child, PATIENCE_NS, look, &(struct sight){0}, &(struct error){0}));
    shared->is_over = true;
    pthread_join(sender, NULL);
    assert_int_equal(shared->interruptions, 0);
    end(child);
}

TEST(a_stopped_process_stays_stopped)
{
    pid_t child = start_threads();
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    long turns = shared->turns;
    struct sight sight;
    struct error error;
    assert_true(threads_hold(child, PATIENCE_NS, look, &sight, &error));
    assert_int_equal(sight.stopped, THREADS);
    while (!procfs_is_stopped(child))
        usleep(100);
    usleep(5000);
    assert_int_equal(shared->turns, turns);
    kill(child, SIGCONT);
    while (shared->turns == turns)
        usleep(100);
    end(child);
}

TEST(a_write_is_not_cut_short)
{
    pid_t child = start(write_to_full_pipe);
    for (struct thread_call call = {0}; call.number != SYS_write; usleep(100))
        thread_read_call((struct thread_id){child, child}, &call);
    struct error error;
    assert_false(threads_hold(child, 5000000, look, NULL, &error));
    assert_non_null(strstr(error.message, "in the middle of a transfer"));
    /* It may have begun after it was chosen. */
    number_list chosen = {0};
    VEC_PUSH(chosen, child);
    assert_int_equal(threads_hold_some(child, &chosen, look, &(struct sight){0}, &error),
                     HOLD_GONE);
    VEC_FREE(chosen);
    assert_int_equal(shared->interruptions, 0);
    end(child);
}

TEST(another_tracer_is_named)
{
    pid_t child = start_threads();
    struct held_thread thread;
    struct thread_id waiter = {child, (pid_t)shared->waiter};
    assert_int_equal(thread_hold(waiter, &thread), HOLD_DONE);
    struct error error;
    assert_false(threads_hold(child, PATIENCE_NS, look, NULL, &error));
    assert_non_null(strstr(error.message, "is being traced by os_hold_test"));
    thread_release(&thread);
    end(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_threads_stand_still_and_notice_nothing),
        cmocka_unit_test(ignored_signals_interrupt_no_thread),
        cmocka_unit_test(a_stopped_process_stays_stopped),
        cmocka_unit_test(a_write_is_not_cut_short),
        cmocka_unit_test(another_tracer_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
