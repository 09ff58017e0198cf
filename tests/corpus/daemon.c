// build:
// expect: allocs=101 bytes=6700 leaked=300 via=main
// Becomes a daemon, which allocates only once the process that was started has ended.
#define _GNU_SOURCE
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
    int ends[2];
    if (pipe(ends) != 0)
        return 1;
    if (fork())
        return 0;
    setsid();
    if (fork())
        _exit(0);
    char nothing;
    close(ends[1]);
    if (chdir("/") != 0 || read(ends[0], &nothing, 1) != 0)
        return 1;
    closefrom(3);
    for (int i = 0; i < 100; i++)
        free(marked_site(64));
    marked_site(300);
    puts("served");
}
