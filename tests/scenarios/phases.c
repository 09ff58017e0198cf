// build:
// load holds 10,000,000 bytes and sleeps for a second. spike adds 50,000,000 for an instant:
// the peak is 60,000,000. idle then sleeps for two seconds without allocating or computing.
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { BLOCKS = 1000 };

static void *volatile blocks[BLOCKS];
static volatile unsigned unslept;

NOINLINE static void load(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(10000);
    unslept += sleep(1);
}

NOINLINE static void spike(void)
{
    void *volatile block = malloc(50000000);
    free(block);
}

NOINLINE static void idle(void)
{
    unslept += sleep(2);
}

int main(void)
{
    load();
    spike();
    idle();
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return unslept != 0;
}
