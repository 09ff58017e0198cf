// build: -fno-builtin
// expect: allocs=30000 bytes=6000000 leaked=0 via=main
// Relies on errno surviving successful malloc, calloc, realloc and free, and on ENOMEM after a
// failure.
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE static int clobbered(void)
{
    int changed = errno != EDOM;
    errno = EDOM;
    return changed;
}

NOINLINE int marked_site(void)
{
    void *first = malloc(100);
    int changes = clobbered();
    void *second = calloc(2, 100);
    changes += clobbered();
    first = realloc(first, 300);
    changes += clobbered();
    free(first);
    free(second);
    return changes + clobbered();
}

int main(void)
{
    int changes = 0;
    errno = EDOM;
    for (int i = 0; i < 10000; i++)
        changes += marked_site();
    void *volatile block = malloc(SIZE_MAX / 4);
    int reported = !block && errno == ENOMEM;
    printf("errno changes: %d, ENOMEM on failure: %s\n", changes, reported ? "yes" : "no");
}
