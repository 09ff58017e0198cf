// build:
// The 64-byte block lives for a second and the larger ones for microseconds,
// so held_long owns nearly all of the space-time: 64 byte-seconds.
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

static void *volatile kept;

NOINLINE static void held_long(void)
{
    kept = malloc(64);
}
NOINLINE static void held_to_exit(void)
{
    kept = malloc(200);
}

NOINLINE static void held_briefly(void)
{
    kept = malloc(100);
    free(kept);
}

int main(void)
{
    held_long();
    sleep(1);
    held_to_exit();
    held_briefly();
}
