// A heap whose every figure is known: it prints nothing, so libc allocates nothing.
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

static void *volatile early, *volatile grown, *volatile spike, *volatile late, *volatile pair[2];

NOINLINE static void hold_early(void)
{
    early = malloc(1000);
}

NOINLINE static void churn(void)
{
    for (int i = 0; i < 50; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
}

// Only the second of each pair is freed before another allocation.
NOINLINE static void interleave(void)
{
    for (int i = 0; i < 10; i++) {
        pair[0] = malloc(8);
        pair[1] = malloc(9);
        free(pair[0]);
        free(pair[1]);
    }
}

NOINLINE static void start_small(void)
{
    grown = calloc(30, 100);
}

NOINLINE static void grow(void)
{
    grown = realloc(grown, 200000);
}

NOINLINE static void make_peak(void)
{
    spike = malloc(5000);
}

// Brings the heap to one byte below its peak.
NOINLINE static void nearly_peak(void)
{
    late = malloc(204999);
}

int main(void)
{
    hold_early();
    churn();
    interleave();
    start_small();
    grow();
    make_peak();
    free(grown);
    free(spike);
    nearly_peak();
}
