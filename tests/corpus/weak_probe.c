// build:
// expect: allocs=1 bytes=100 leaked=100 via=main
// Looks for optional allocator functions, as libraries do, and must find only those that exist.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);

int main(void)
{
    printf("pending error: %s\n", dlerror() ? "yes" : "no");
    printf("mallocx: %s\n", mallocx ? "yes" : "no");
    if (mallocx)
        sdallocx(mallocx(10, 0), 10, 0);
    const char *names[] = {"tc_malloc", "mi_malloc", "nallocx", "free_sized", "_Znwm"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        printf("%s: %s\n", names[i], dlsym(RTLD_DEFAULT, names[i]) ? "yes" : "no");
    marked_site(100);
}
