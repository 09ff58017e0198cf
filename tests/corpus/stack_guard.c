// build:
// expect: allocs=2 bytes=200 leaked=0 via=main
// Puts a guard page on its own stack, where the frames of its previous allocation were.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

enum { PAGE = 64 << 10 }; // a multiple of every page size

NOINLINE static void without_guard(void)
{
    volatile char buffer[4 * PAGE];
    buffer[0] = 0;
    free(marked_site(100));
    buffer[0] = 1;
}

NOINLINE static void with_guard(void)
{
    char buffer[8 * PAGE];
    char *guard = buffer + PAGE - (uintptr_t)buffer % PAGE;
    int result = mprotect(guard, 6 * (size_t)PAGE, PROT_NONE);
    free(marked_site(100));
    mprotect(guard, 6 * (size_t)PAGE, PROT_READ | PROT_WRITE);
    printf("guarded: %d\n", result);
}

int main(void)
{
    static void (*volatile steps[])(void) = {without_guard, with_guard, NULL};
    for (int i = 0; steps[i]; i++)
        steps[i]();
}
