// build:
// expect: allocs=9 bytes=1440 leaked=1440
// Forks in the ways that run no fork handlers. Children first run a program through vfork,
// apart from that of a thread which has not allocated yet.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static long fork_directly(void)
{
#ifdef SYS_fork
    return syscall(SYS_fork);
#else
    return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
#endif
}

static int be_child(void *unused)
{
    (void)unused;
    if (vfork() == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    int status;
    wait(&status);
    usleep(2000); // for a profiler to see that one end
    marked_site(100);
    return status != 0;
}

static void finish(long child)
{
    if (!child)
        _exit(be_child(NULL));
    marked_site(10);
    int status;
    wait(&status);
    printf("status: %d\n", status);
}

static void *fork_at_once(void *status)
{
    if (fork_directly() == 0)
        _exit(!marked_site(1000));
    wait(status);
    return NULL;
}

int main(void)
{
    static _Alignas(16) char stack[256 << 10];
    free(malloc(1));
    finish(_Fork());
    finish(fork_directly());
    finish(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    finish(clone(be_child, stack + sizeof stack, SIGCHLD, NULL));
    pthread_t thread;
    int status;
    pthread_create(&thread, NULL, fork_at_once, &status);
    pthread_join(thread, NULL);
    printf("status: %d\n", status);
}
