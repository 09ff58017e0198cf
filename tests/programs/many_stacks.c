/* many_stacks COUNT: leaks 16 bytes from each of COUNT distinct stacks, prints "finished" and exits
 * with 7. */
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 21 };

static void *volatile last_block;
static volatile int turns;

static __attribute__((noinline, noclone)) void descend(long path, int depth)
{
    if (!depth) {
        last_block = malloc(16);
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        turns++;
    } else {
        descend(path >> 1, depth - 1);
        turns--;
    }
}

int main(int argc, char **argv)
{
    for (long path = 0, count = argc > 1 ? atol(argv[1]) : 0; path < count; path++)
        descend(path, DEPTH);
    puts("finished");
    return 7;
}
