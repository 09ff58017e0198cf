// build:
// expect: allocs=101 bytes=6700 leaked=300 via=main
// Locks its future memory, as real-time programs do, and forks.
#define _GNU_SOURCE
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

int main(void)
{
    free(marked_site(64));
    int result = mlockall(MCL_FUTURE);
    if (fork() == 0)
        _exit(!marked_site(300));
    wait(NULL);
    for (int i = 1; i < 100; i++)
        free(marked_site(64));
    munlockall();
    printf("locked: %d\n", result);
}
