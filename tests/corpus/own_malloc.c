// build: -fno-builtin
// expect: allocs=101 bytes=6900 leaked=500 via=main
// Defines the malloc family in the executable, which takes precedence over any preloaded library.
// The expected figures are the calls to that allocator.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline, noipa))

static char arena[256 << 20];
static atomic_size_t used;

NOINLINE void *memalign(size_t alignment, size_t size)
{
    alignment = alignment < 16 ? 16 : alignment;
    size_t span = sizeof(size_t) + alignment + size, start;
    if (size > sizeof arena || (start = atomic_fetch_add(&used, span)) + span > sizeof arena) {
        errno = ENOMEM;
        return NULL;
    }
    size_t *block =
        (size_t *)(((uintptr_t)arena + start + sizeof(size_t) + alignment - 1) & -alignment);
    block[-1] = size;
    return block;
}

NOINLINE void *malloc(size_t size)
{
    return memalign(16, size);
}
NOINLINE void free(void *block)
{
    (void)block;
}
void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}
size_t malloc_usable_size(void *block)
{
    return block ? ((size_t *)block)[-1] : 0;
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    return (*out = memalign(alignment, size)) ? 0 : ENOMEM;
}

void *calloc(size_t count, size_t size)
{
    return malloc(size && count > SIZE_MAX / size ? SIZE_MAX : count * size);
}

void *realloc(void *old, size_t size)
{
    size_t old_size = malloc_usable_size(old);
    void *block = malloc(size);
    if (block && old)
        memcpy(block, old, old_size < size ? old_size : size);
    return block;
}

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        free(marked_site(64));
    uintptr_t offset = (uintptr_t)marked_site(500) - (uintptr_t)arena;
    printf("served by own allocator: %s\n", offset < sizeof arena ? "yes" : "no");
}
