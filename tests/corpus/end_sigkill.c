// build:
// expect: allocs=1001 bytes=68096 leaked=4096 via=main exit=137
// Ends by sending itself SIGKILL straight after its last allocation, as an out-of-memory kill
// would.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

int main(void)
{
    puts("leaving through SIGKILL");
    fflush(stdout);
    for (int i = 0; i < 1000; i++)
        free(marked_site(64));
    marked_site(4096);
    kill(getpid(), SIGKILL);
    return 1;
}
