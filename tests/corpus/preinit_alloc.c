// build:
// expect: allocs=2 bytes=300 leaked=100
// Allocates from preinit_array, before libc or any preloaded library has run its constructors.
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

static void *early_block;

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static void preinit(void)
{
    early_block = marked_site(100);
}
__attribute__((used, section(".preinit_array"))) static void (*preinit_entry)(void) = preinit;

int main(void)
{
    free(marked_site(200));
    printf("early block: %s\n", early_block ? "present" : "missing");
}
