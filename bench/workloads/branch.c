/* Allocates from many different stacks of one depth, each once a pass. Usage: branch STACKS PASSES
 */
#include <stdlib.h>

enum { DEPTH = 22 };

__attribute__((noinline)) static void descend(long path, int depth)
{
    if (!depth) {
        void *volatile block = malloc(32);
        free(block);
    } else if (path >> (depth - 1) & 1) {
        descend(path, depth - 1);
        __asm__ volatile("nop"); /* keeps the two calls apart */
    } else {
        descend(path, depth - 1);
        __asm__ volatile("");
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (long passes = atol(argv[2]), stacks = atol(argv[1]); passes > 0; passes--)
        for (long path = 0; path < stacks; path++)
            descend(path, DEPTH);
    return 0;
}
