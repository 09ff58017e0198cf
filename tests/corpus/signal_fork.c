// build:
// expect: allocs=112 bytes=7600 leaked=1200 via=main
// A timer's handler forks, by fork and by _Fork in turn, and the child returns into the code that
// was interrupted: often a profiler's hook, and never the allocator.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

enum { CHILDREN = 12 };

static _Alignas(4096) char page[4096];
static volatile sig_atomic_t forks, is_child;

static void on_tick(int signal)
{
    (void)signal;
    is_child = (forks % 2 ? fork() : _Fork()) == 0;
    forks++;
    if (is_child)
        usleep(500); // lets the parent get ahead
}

// A long stack keeps the hook busy.
NOINLINE static void work(int levels)
{
    if (levels)
        work(levels - 1);
    else
        mprotect(page, 0, PROT_READ | PROT_WRITE);
    __asm__ volatile("");
}

int main(void)
{
    signal(SIGALRM, on_tick);
    for (int child = 0; child < CHILDREN; child++) {
        ualarm(50, 0);
        for (int round = 0; forks == child; round++)
            work(round % 2 * 300);
        if (is_child) {
            marked_site(100);
            _exit(0);
        }
    }
    int status, succeeded = 0;
    while (wait(&status) > 0)
        succeeded += status == 0;
    for (int i = 0; i < 100; i++)
        free(marked_site(64));
    printf("children that succeeded: %d\n", succeeded);
}
