/* Uses gperftools' interface as its arguments say; main lists the steps. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <gperftools/heap-profiler.h>
#include <gperftools/profiler.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ONCE_PER_TICK
#include "thread_clock.h"

#define NOINLINE __attribute__((noipa))

enum { WORK_MS = 60 };

static void *volatile last_block;
static volatile sig_atomic_t child_signals;

#define DEFINE_WORK(name)                                          \
    NOINLINE static void name(void)                                \
    {                                                              \
        for (long end = thread_ms() + WORK_MS; thread_ms() < end;) \
            for (volatile int i = 0; i < 10000; i++)               \
                ;                                                  \
    }

DEFINE_WORK(first_work)
DEFINE_WORK(second_work)
DEFINE_WORK(thread_work)

NOINLINE static void keep(size_t size)
{
    last_block = malloc(size);
}

NOINLINE static void keep_in_thread(void)
{
    last_block = malloc(777);
}

/* Each stack is different, so the profile's text is long. */
NOINLINE static void branch(int depth)
{
    if (depth) {
        branch(depth - 1);
        branch(depth - 1);
    }
    last_block = malloc(1);
}

static pthread_barrier_t barrier;

/* Works whenever the main thread lets it. */
static void *serve(void *blocks_signals)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(blocks_signals ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL);
    for (pthread_barrier_wait(&barrier);; pthread_barrier_wait(&barrier)) {
        pthread_barrier_wait(&barrier);
        thread_work();
        keep_in_thread();
    }
    return NULL;
}

static void start_thread(void *blocks_signals)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, serve, blocks_signals);
    pthread_barrier_wait(&barrier);
}

static int keep_none(void *unused)
{
    (void)unused;
    return 0;
}

static void count_child_signal(int number)
{
    (void)number;
    child_signals++;
}

static void stop_and_exit(int number)
{
    (void)number;
    ProfilerStop();
    _exit(0);
}

static void print_relatives(void)
{
    int descriptors = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(folder));)
        descriptors += entry->d_name[0] != '.';
    closedir(folder);
    int has_child = waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD;
    printf("child %d signals %d descriptors %d\n", has_child, child_signals, descriptors - 1);
}

static void print_state(void)
{
    struct ProfilerState state;
    ProfilerGetCurrentState(&state);
    assert(state.enabled == ProfilingIsEnabledForAllThreads());
    printf("cpu %d '%s' sampled %d heap %d\n", state.enabled, state.profile_name,
           state.samples_gathered > 0, IsHeapProfilerRunning());
}

#ifndef REAL_GPERFTOOLS
NOINLINE static void check_stack_trace(void)
{
    void *frames[2];
    assert(ProfilerGetStackTrace(frames, 2, 0, NULL) == 2);
    assert(frames[1] == __builtin_return_address(0));
    assert(ProfilerGetStackTrace(frames, 1, 1, NULL) == 1);
    assert(frames[0] == __builtin_return_address(0));
}
#endif

/* The child goes on with the steps, and the parent only waits for it. */
static void fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    if (!child)
        return;
    assert(wait(&status) == child && status == 0);
    printf("forked %d\n", child);
    first_work();
    exit(0);
}

static void *profile_alone(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    for (char link; readlink("/proc/self/exe", &link, 1) > 0;)
        usleep(1000);
    ProfilerStart("p");
    first_work();
    exit(0);
}

static void forbid_sockets(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

#define STEP(name) if (strcmp(step, name) == 0)

int main(int argc, char **argv)
{
    (void)argc;
    setvbuf(stdout, NULL, _IONBF, 0);
    signal(SIGCHLD, count_child_signal);
    for (const char *step; (step = *++argv);) {
        // clang-format off
        STEP("start") printf("started %d\n", ProfilerStart(*++argv));
        STEP("start-filtered") ProfilerStartWithOptions(*++argv, &(struct ProfilerOptions){keep_none, NULL});
        STEP("flush") ProfilerFlush();
        STEP("stop") ProfilerStop();
        STEP("heap-start") HeapProfilerStart(*++argv);
        STEP("dump") HeapProfilerDump("asked");
        STEP("heap-stop") HeapProfilerStop();
        STEP("heap-text") { char *text = GetHeapProfile(); fputs(text, stdout); free(text); }
        STEP("state") print_state();
        STEP("first") first_work();
        STEP("second") second_work();
        STEP("keep") keep(number(*++argv));
        STEP("free") free(last_block);
        STEP("branch") branch(9);
        STEP("thread") start_thread(NULL);
        STEP("deaf-thread") start_thread(&barrier);
        STEP("let-thread-work") { pthread_barrier_wait(&barrier); pthread_barrier_wait(&barrier); }
        STEP("relatives") print_relatives();
        STEP("adopt-orphans") prctl(PR_SET_CHILD_SUBREAPER, 1);
        STEP("become") assert(setuid(number(*++argv)) == 0);
        STEP("fork") fork_and_wait();
        STEP("exec") execv(argv[1], argv + 1);
        STEP("chdir") assert(chdir(*++argv) == 0);
        STEP("raise") raise((int)number(*++argv));
        STEP("stop-on-sigterm") signal(SIGTERM, stop_and_exit);
        STEP("pause") { printf("paused %d\n", getpid()); assert(read(0, &(char){0}, 1) == 1); }
        STEP("_exit") _exit(0);
        STEP("profile-after-main") { pthread_create(&(pthread_t){0}, NULL, profile_alone, (void *)pthread_self()); pthread_exit(NULL); }
        STEP("forbid-sockets") forbid_sockets();
        STEP("strict") { prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT); ProfilerStop(); syscall(SYS_exit, 0); }
#ifndef REAL_GPERFTOOLS
        STEP("stack-trace") check_stack_trace();
#endif
        // clang-format on
    }
    return 0;
}
