/* Does with signal 60, which Cairn's timers use, what its argument names, and prints what it sees.
 * Each step computes for long enough to be interrupted. */
#define _GNU_SOURCE
#include "thread_clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define NOINLINE __attribute__((noinline, noipa))

enum { SIGNAL = 60, PAGE = 4096 };

/* As a program calls it that was linked against a glibc before 2.32. */
int old_pthread_sigmask(int how, const sigset_t *set, sigset_t *old);
__asm__(".symver old_pthread_sigmask, pthread_sigmask@GLIBC_2.2.5");

static sigset_t all, none, only;
static volatile sig_atomic_t calls, last_value;

NOINLINE static void compute(void)
{
    for (long end = thread_ms() + 50; thread_ms() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

static void count(int number)
{
    calls += number > 0;
}

static void note(int number, siginfo_t *info, void *context)
{
    (void)context;
    count(number);
    last_value = info->si_code == SI_QUEUE ? info->si_value.sival_int : info->si_code;
}

static void *show(void *step)
{
    errno = EDOM;
    compute();
    int error = errno;
    sigset_t mask, pending;
    struct sigaction action;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    sigaction(SIGNAL, NULL, &action);
    printf("%s: blocked %d, pending %d, default %d, ignored %d, calls %d, value %d, errno %d\n",
           (char *)step, sigismember(&mask, SIGNAL), sigismember(&pending, SIGNAL),
           action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN, calls, last_value, error);
    return NULL;
}

static void handle(int flags)
{
    sigaction(SIGNAL, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void dispositions(void)
{
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, sysv_signal, sigset};
    for (size_t i = 0; i < 3; i++) {
        for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
            printf("%d", setters[i](number, count) == SIG_DFL);
        show(" one handler for all");
        raise(SIGNAL);
        show("raised");
        for (int number = 1; number <= SIGRTMAX; number++)
            setters[i](number, SIG_DFL);
        show("all reset");
    }
    sigignore(SIGNAL);
    raise(SIGNAL);
    show("ignored");
    handle(SA_RESETHAND);
    sigqueue(getpid(), SIGNAL, (union sigval){7});
    show("handled once");
}

static void fatal(void)
{
    show("before");
    kill(getpid(), SIGNAL);
    show("after");
}

static void masks(void)
{
    static sigjmp_buf place;
    sigset_t old;
    old_pthread_sigmask(SIG_BLOCK, &all, &old);
    show("all blocked");
    pthread_t thread;
    pthread_create(&thread, NULL, show, "new thread");
    pthread_join(thread, NULL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    show("unblocked");
    sigprocmask(SIG_SETMASK, &old, NULL);
    if (!sigsetjmp(place, 1)) {
        sigprocmask(SIG_SETMASK, &all, NULL);
        siglongjmp(place, 1);
    }
    show("jumped back");
    printf("refused: %d\n", sigprocmask(-1, &all, NULL) < 0 && errno == EINVAL);
    show("unchanged");
}

static void waiting(void)
{
    handle(0);
    sigprocmask(SIG_BLOCK, &only, NULL);
    sigqueue(getpid(), SIGNAL, (union sigval){1});
    sigqueue(getpid(), SIGNAL, (union sigval){2});
    show("queued");
    siginfo_t info;
    sigwaitinfo(&only, &info);
    printf("took %d from itself: %d\n", info.si_value.sival_int, info.si_pid == getpid());
    sigsuspend(&none);
    show("suspended");
    raise(SIGNAL);
    show("raised");
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    show("unblocked");
}

static void children(void)
{
    char *arguments[] = {(char *)getauxval(AT_EXECFN), "show", NULL};
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGNAL, SIG_IGN);
    if (fork() == 0)
        _exit(show("forked") != NULL);
    wait(NULL);
    posix_spawn(NULL, arguments[0], NULL, NULL, arguments, environ);
    wait(NULL);
    if (vfork() == 0) {
        signal(SIGNAL, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        _exit(execv(arguments[0], arguments));
    }
    wait(NULL);
    execv("/", arguments);
    show("parent");
    execv(arguments[0], arguments);
}

static void raw_reset(void)
{
    const unsigned long default_action[4] = {0};
    for (int number = 1; number <= SIGRTMAX; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long));
    show("reset");
}

static stack_t guarded_stack(size_t size)
{
    char *base = mmap(NULL, PAGE + size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(base, PAGE, PROT_NONE);
    return (stack_t){.ss_sp = base + PAGE, .ss_size = size};
}

static void small_signal_stack(void)
{
    stack_t stack = guarded_stack(2048);
    sigaltstack(&stack, NULL);
    show("small");
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    show("none");
}

static void compute_briefly(int number)
{
    compute();
    count(number);
}

/* Stacks with room for the kernel's signal frame, and for little else. */
static void tight_stacks(void)
{
    size_t size = getauxval(AT_MINSIGSTKSZ) + 512;
    ucontext_t caller, coroutine;
    show("bound");
    getcontext(&coroutine);
    coroutine.uc_stack = guarded_stack(size);
    coroutine.uc_link = &caller;
    makecontext(&coroutine, compute, 0);
    swapcontext(&caller, &coroutine);
    stack_t stack = guarded_stack(size);
    sigaltstack(&stack, NULL);
    show("tight");
    struct sigaction action = {.sa_handler = compute_briefly, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaction(SIGUSR1, NULL, &action);
    printf("in the handler's mask: %d\n", sigismember(&action.sa_mask, SIGNAL));
}

static void compute_in_handler(int number)
{
    for (int i = 0; i < 4; i++)
        compute_briefly(number);
}

static void masked_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = compute_in_handler, .sa_mask = all}, NULL);
    raise(SIGUSR1);
    show("handled");
}

/* Filling and copying the page tables takes many ticks. */
static void large_fork(void)
{
    const size_t size = (size_t)4 << 30;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    pages[0] = 1;
    madvise(pages, size, MADV_POPULATE_READ);
    for (int i = 0; i < 3; i++) {
        if (fork() == 0)
            _exit(0);
        printf("forked: %d, poll %d\n", wait(NULL) > 0, poll(NULL, 0, 1));
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"dispositions", dispositions},
                {"fatal", fatal},
                {"masks", masks},
                {"waiting", waiting},
                {"children", children},
                {"raw-reset", raw_reset},
                {"small-signal-stack", small_signal_stack},
                {"tight-stacks", tight_stacks},
                {"masked-handler", masked_handler},
                {"large-fork", large_fork}};
    setlinebuf(stdout);
    sigfillset(&all);
    sigaddset(&only, SIGNAL);
    show("start");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (argc > 1 && strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
