// Usage: deep_stack LEVELS
// Allocates under that many calls of descend: twice, so that the stack is both walked and reused.
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline, noipa)) static void descend(int levels)
{
    if (levels > 1) {
        descend(levels - 1);
    } else {
        block = malloc(10);
        free(block);
        block = malloc(20);
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    descend(argc > 1 ? atoi(argv[1]) : 1);
}
