// build: -pthread
// expect: allocs=200 bytes=6400 leaked=0 via=main
// A child keeps sending SIGWINCH, which has no handler, while the first thread computes and
// allocates in a handler of another signal. A second thread waits in epoll_wait. The kernel would
// wake it if the first thread ever blocked SIGWINCH.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

static atomic_int interruptions;
static int done[2];

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static void allocate(__attribute__((unused)) int signal)
{
    free(marked_site(32)); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void *wait_until_done(void *unused)
{
    int events = epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, done[0], &(struct epoll_event){.events = EPOLLIN});
    while (epoll_wait(events, &(struct epoll_event){0}, 1, -1) < 0)
        interruptions++;
    return unused;
}

int main(void)
{
    pthread_t waiter;
    int start[2];
    if (pipe(start) || pipe(done) || pthread_create(&waiter, NULL, wait_until_done, NULL))
        return 1;
    signal(SIGUSR1, allocate);
    pid_t parent = getpid(), sender = fork();
    if (!sender) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (read(start[0], &(char){0}, 1) != 1)
            _exit(1);
        while (kill(parent, SIGWINCH) == 0)
            ;
        _exit(1);
    }
    // Not before, since fork itself blocks all signals from glibc 2.41.
    if (write(start[1], "", 1) != 1)
        return 1;
    for (int i = 0; i < 200; i++) {
        raise(SIGUSR1);
        for (volatile int turn = 0; turn < 50000; turn++)
            ;
    }
    kill(sender, SIGKILL);
    waitpid(sender, NULL, 0);
    if (write(done[1], "", 1) != 1)
        return 1;
    pthread_join(waiter, NULL);
    printf("interruptions: %d\n", interruptions);
}
