// build:
// expect: allocs=200 bytes=12800 leaked=0 via=on_tick
// A fast timer's handler allocates, and every other time leaves by siglongjmp. The code that it
// interrupts calls only mprotect, so it is often in a profiler's hook and never in the allocator.
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

enum { TICKS = 200, TICK_MICROSECONDS = 40 };

static _Alignas(4096) char page[4096];
static sigjmp_buf back;
static volatile sig_atomic_t ticks;

NOINLINE static void on_tick(int signal)
{
    (void)signal;
    free(marked_site(64));
    if (++ticks < TICKS)
        ualarm(TICK_MICROSECONDS, 0);
    if (ticks % 2)
        siglongjmp(back, 1);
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
    if (!sigsetjmp(back, 1))
        ualarm(TICK_MICROSECONDS, 0);
    for (int round = 0; ticks < TICKS; round++)
        work(round % 2 ? 100 : ticks % 5);
    printf("ticks: %d\n", ticks);
}
