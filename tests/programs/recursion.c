/* Usage: recursion LEVELS [irregular]
 * Allocates at every level, on the way down and on the way up, and then once near the root. An
 * irregular recursion picks one of two calls at each level, so no two of its parts are alike. */
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

static void *volatile block;
static unsigned long seed;

static NOINLINE void descend(int levels)
{
    block = malloc(16);
    seed *= 6364136223846793005u;
    if (levels > 1 && seed >> 63) {
        descend(levels - 1);
        __asm__ volatile("nop");
    } else if (levels > 1) {
        descend(levels - 1);
    }
    free(block = malloc(8));
}

static NOINLINE void afterwards(int levels)
{
    if (levels > 1)
        afterwards(levels - 1);
    else
        block = malloc(123);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    seed = argc > 2;
    descend(argc > 1 ? atoi(argv[1]) : 1);
    afterwards(1000);
}
