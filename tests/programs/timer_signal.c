/* Does with a signal of Cairn's timers what its first argument names, and prints what it sees. Each
 * step computes for long enough to be interrupted. The signal is SIGURG. With a second argument it
 * is 60, to which the timers move when the program has a use for SIGURG. */
#define _GNU_SOURCE
#include "thread_clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define NOINLINE __attribute__((noinline, noipa))

enum { SPARE_SIGNAL = 60, PAGE = 4096 };

/* As a program calls it that was linked against a glibc before 2.32. */
int old_pthread_sigmask(int how, const sigset_t *set, sigset_t *old);
__asm__(".symver old_pthread_sigmask, pthread_sigmask@GLIBC_2.2.5");

static int tested = SIGURG;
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
    sigaction(tested, NULL, &action);
    printf("%s: blocked %d, pending %d, default %d, ignored %d, calls %d, value %d, errno %d\n",
           (char *)step, sigismember(&mask, tested), sigismember(&pending, tested),
           action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN, calls, last_value, error);
    return NULL;
}

static void handle(int flags)
{
    sigaction(tested, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void dispositions(void)
{
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, sysv_signal, sigset};
    for (size_t i = 0; i < 3; i++) {
        for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
            printf("%d", setters[i](number, count) == SIG_DFL);
        show(" one handler for all");
        raise(tested);
        show("raised");
        for (int number = 1; number <= SIGRTMAX; number++)
            setters[i](number, SIG_DFL);
        show("all reset");
    }
    sigignore(tested);
    raise(tested);
    show("ignored");
    handle(SA_RESETHAND);
    sigqueue(getpid(), tested, (union sigval){7});
    show("handled once");
}

static void fatal(void)
{
    show("before");
    kill(getpid(), tested);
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
    sigqueue(getpid(), tested, (union sigval){1});
    sigqueue(getpid(), tested, (union sigval){2});
    show("queued");
    siginfo_t info;
    sigwaitinfo(&only, &info);
    printf("took %d from itself: %d\n", info.si_value.sival_int, info.si_pid == getpid());
    sigsuspend(&none);
    show("suspended");
    raise(tested);
    show("raised");
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    show("unblocked");
}

static void children(void)
{
    char *arguments[] = {(char *)getauxval(AT_EXECFN), "show", tested == SIGURG ? NULL : "60",
                         NULL};
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(tested, SIG_IGN);
    if (fork() == 0)
        _exit(show("forked") != NULL);
    wait(NULL);
    posix_spawn(NULL, arguments[0], NULL, NULL, arguments, environ);
    wait(NULL);
    if (vfork() == 0) {
        signal(tested, SIG_DFL);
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

/* No hook can see this. */
static long inline_call(long number, long a, const void *b, long c)
{
    register long d __asm__("r10") = sizeof(long);
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(d)
                     : "rcx", "r11", "memory");
    return number;
}

static void inline_reset(void)
{
    const unsigned long default_action[4] = {0};
    for (int number = 1; number <= SIGRTMAX; number++)
        inline_call(SYS_rt_sigaction, number, default_action, 0);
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
    printf("in the handler's mask: %d\n", sigismember(&action.sa_mask, tested));
}

static void count_down(void)
{
    for (volatile long i = 0; i < 50000000; i++)
        ;
}

static void *show_stack(void *step)
{
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("%s: flags %d, size %zu\n", (char *)step, stack.ss_flags, stack.ss_size);
    return NULL;
}

static void *run_tiny_coroutine(void *step)
{
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = guarded_stack(256);
    coroutine.uc_link = &caller;
    makecontext(&coroutine, count_down, 0);
    swapcontext(&caller, &coroutine);
    return show_stack(step);
}

static sigjmp_buf way_out;

/* It asks for a signal stack in a thread that has none, and needs far more than one would have. */
static void use_much_stack(int number)
{
    volatile char bytes[1 << 20];
    for (size_t i = sizeof bytes; i--;)
        bytes[i] = 1;
    if (number != tested)
        show("in the handler");
    show_stack("in the handler");
    if (number == SIGUSR1)
        raise(SIGUSR2);
    else if (number == SIGHUP)
        siglongjmp(way_out, 1);
}

static void large_handlers(void)
{
    struct sigaction action = {.sa_handler = use_much_stack, .sa_flags = SA_ONSTACK}, old;
    sigset_t both = none;
    for (const int *number = (int[]){SIGUSR1, SIGUSR2, SIGHUP, SIGALRM, tested, 0}; *number;
         number++)
        sigaction(*number, &action, NULL);
    raise(SIGUSR1);
    raise(tested);
    sigaddset(&both, SIGUSR2);
    sigaddset(&both, SIGALRM);
    sigprocmask(SIG_BLOCK, &both, NULL);
    raise(SIGUSR2);
    raise(SIGALRM);
    sigprocmask(SIG_UNBLOCK, &both, NULL);
    if (!sigsetjmp(way_out, 1))
        raise(SIGHUP);
    run_tiny_coroutine("jumped out");
    sigaction(SIGUSR1, NULL, &old);
    printf("flags %x, mask %lx, same %d %d\n", old.sa_flags, old.sa_mask.__val[0],
           old.sa_handler == use_much_stack, signal(SIGUSR2, SIG_DFL) == use_much_stack);
}

static void show_hangup(int number)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("in handler %d: SIGHUP %d, SIGALRM %d\n", number, sigismember(&mask, SIGHUP),
           sigismember(&mask, SIGALRM));
}

/* A handler that ends a wait has the wait's mask, and the next one has the thread's again. */
static void masked_waits(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = show_hangup, .sa_flags = SA_ONSTACK},
              NULL);
    sigset_t usual = none, temporary = none;
    sigaddset(&usual, SIGUSR1);
    sigaddset(&usual, SIGHUP);
    sigaddset(&temporary, SIGALRM);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    raise(SIGUSR1);
    sigsuspend(&temporary);
    raise(SIGUSR1);
    ppoll(NULL, 0, NULL, &temporary);
    raise(SIGUSR1);
    pselect(0, NULL, NULL, NULL, NULL, &temporary);
    raise(SIGUSR1);
    epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &temporary);
    raise(SIGUSR1);
    sigprocmask(SIG_SETMASK, &none, NULL);
    run_tiny_coroutine("waited");
}

/* Sets a handler again by its number, with the restorer that libc has given it. */
static void raw_handler(void)
{
    struct {
        sighandler_t handler;
        unsigned long flags, restorer, mask;
    } action;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = show_hangup, .sa_flags = SA_ONSTACK},
              NULL);
    syscall(SYS_rt_sigaction, SIGUSR2, NULL, &action, sizeof action.mask);
    printf("same %d, mask %lx\n", action.handler == show_hangup, action.mask);
    action.handler = use_much_stack;
    syscall(SYS_rt_sigaction, SIGUSR2, &action, NULL, sizeof action.mask);
    raise(SIGUSR2);
    run_tiny_coroutine("handled");
}

/* Stacks without room for a signal frame. */
static void tiny_stacks(void)
{
    run_tiny_coroutine("first thread");
    pthread_t thread;
    pthread_create(&thread, NULL, run_tiny_coroutine, "new thread");
    pthread_join(thread, NULL);
    stack_t stack = guarded_stack(64 << 10), old;
    sigaltstack(&stack, &old);
    run_tiny_coroutine("own signal stack");
    sigaltstack(&old, NULL);
    run_tiny_coroutine("taken away");
    if (fork() == 0)
        _exit(run_tiny_coroutine("child") != NULL);
    wait(NULL);
}

static pthread_barrier_t turn;

static void *block_and_show(void *step)
{
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    raise(tested);
    show(step);
    printf("took it: %d\n", sigwaitinfo(&only, NULL) == tested);
    return show(step);
}

/* Comes to use the signal while another thread sleeps with a full mask. */
static void late_use(void)
{
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, block_and_show, "other thread");
    pthread_barrier_wait(&turn);
    handle(0);
    raise(tested);
    show("handled");
    pthread_barrier_wait(&turn);
    pthread_join(thread, NULL);
    raise(tested);
    show("handled again");
}

/* As PostgreSQL does. */
static void signal_file(void)
{
    sigprocmask(SIG_BLOCK, &only, NULL);
    struct pollfd file = {signalfd(-1, &only, 0), POLLIN, 0};
    for (int i = 0; i < 3; i++) {
        if (fork() == 0)
            _exit(kill(getppid(), tested));
        struct signalfd_siginfo info;
        int ready = poll(&file, 1, -1);
        printf("ready %d, read %zd\n", ready, read(file.fd, &info, sizeof info));
        wait(NULL);
        show("read");
    }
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
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_much_stack, .sa_mask = all}, NULL);
    signal(SIGUSR2, count);
    raise(SIGUSR1);
}

static void compute_a_moment(int number)
{
    for (volatile int i = 0; i < 100000 * (number > 0); i++)
        ;
}

/* Many stretches that are far shorter than a tick, in which no sample may be taken. */
static void short_handlers(void)
{
    stack_t stack = guarded_stack(64 << 10);
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = compute_a_moment, .sa_flags = SA_ONSTACK},
              NULL);
    for (long end = thread_ms() + 300; thread_ms() < end;)
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
}

/* Its signals come at the same ticks as the samples. */
static void own_profiler(void)
{
    stack_t stack = guarded_stack(64 << 10);
    sigaltstack(&stack, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < 4; i++)
        compute();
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

static void use_some_stack(int number)
{
    volatile char bytes[1 << 19];
    for (size_t i = sizeof bytes; i--;)
        bytes[i] = 1;
    count(number);
}

static void inline_handler(void)
{
    struct {
        sighandler_t handler;
        unsigned long flags, restorer, mask;
    } action = {0};
    signal(SIGUSR2, count); /* for libc's restorer */
    inline_call(SYS_rt_sigaction, SIGUSR2, NULL, (long)&action);
    action.handler = use_some_stack;
    action.flags |= SA_ONSTACK;
    inline_call(SYS_rt_sigaction, SIGUSR2, &action, 0);
    raise(SIGUSR2);
    show("handled");
}

static long monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

enum { WAIT_MS = 60, KINDS_OF_WAIT = 7 };

static int wait_in_way(int way)
{
    struct timespec time = {.tv_nsec = WAIT_MS * 1000000L};
    sem_t never;
    switch (way) {
    case 0:
        return nanosleep(&time, NULL);
    case 1:
        return poll(NULL, 0, WAIT_MS);
    case 2:
        return pselect(0, NULL, NULL, NULL, &time, NULL);
    case 3:
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS);
    case 4:
        sem_init(&never, 0, 0);
        long end = monotonic_ms() + WAIT_MS + 1;
        time = (struct timespec){end / 1000, end % 1000 * 1000000};
        return sem_clockwait(&never, CLOCK_MONOTONIC, &time);
    default: /* a handler of the program's ends these */
        signal(SIGALRM, use_much_stack);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = WAIT_MS * 1000L}, NULL);
        return way == 5 ? pause() : usleep(60000000);
    }
}

/* Each in a new process, since the timers leave SIGURG once they have seen one. */
static void stray_signals(void)
{
    for (int way = 0; way < KINDS_OF_WAIT; way++) {
        if (fork() == 0) {
            timer_t timer;
            timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGURG}, &timer);
            long start = monotonic_ms();
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL);
            int error = wait_in_way(way) ? errno : 0;
            printf("wait %d: error %d, whole %d\n", way, error, monotonic_ms() - start >= WAIT_MS);
            _exit(0);
        }
        wait(NULL);
    }
}

static void notified(union sigval done)
{
    for (int i = 0; i < 4; i++)
        show("notified");
    sem_post(done.sival_ptr);
}

static void libcs_thread(void)
{
    static sem_t done;
    sem_init(&done, 0, 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = notified,
                             .sigev_value.sival_ptr = &done};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&done);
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
                {"inline-reset", inline_reset},
                {"tiny-stacks", tiny_stacks},
                {"large-handlers", large_handlers},
                {"masked-waits", masked_waits},
                {"raw-handler", raw_handler},
                {"late-use", late_use},
                {"signal-file", signal_file},
                {"short-handlers", short_handlers},
                {"own-profiler", own_profiler},
                {"masked-handler", masked_handler},
                {"inline-handler", inline_handler},
                {"stray-signals", stray_signals},
                {"libcs-thread", libcs_thread},
                {"large-fork", large_fork}};
    setlinebuf(stdout);
    if (argc > 2) {
        tested = SPARE_SIGNAL;
        signal(SIGURG, SIG_IGN);
    }
    sigfillset(&all);
    sigaddset(&only, tested);
    show("start");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (argc > 1 && strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
