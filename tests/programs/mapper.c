/* Maps memory in the way that its argument names. Sizes are in MiB. At the highest point, the
 * function `last` holds a mapping of 100, so that all else shows as the steps left it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define WRITABLE (PROT_READ | PROT_WRITE)

static void require(bool condition)
{
    if (!condition)
        abort();
}

#define DEFINE_MAPPER(name)                                                              \
    static char *name(char *at, size_t size, int protection, int file)                   \
    {                                                                                    \
        int flags = MAP_PRIVATE | (at ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0); \
        char *start = mmap(at, size, protection, flags, file, 0);                        \
        require(start != MAP_FAILED);                                                    \
        return start;                                                                    \
    }

DEFINE_MAPPER(first)
DEFINE_MAPPER(second)
DEFINE_MAPPER(last)

static void protect(char *at, size_t size, int protection)
{
    require(mprotect(at, size, protection) == 0);
}

static bool remap(char *at, size_t size, size_t new_size, int flags)
{
    return mremap(at, size, new_size, flags) != MAP_FAILED;
}

static void move_break(long change)
{
    require(sbrk(change) != (void *)-1);
}

static void use_heap(void)
{
    static void *volatile blocks[1000];
    for (size_t i = 0; i < 1000; i++)
        blocks[i] = malloc(i < 4 ? 64 * MIB : 50000);
    blocks[0] = realloc(blocks[0], 200 * MIB);
    free(blocks[1]);
}

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
    require(argc == 2);
    int file = open(argv[0], O_RDONLY);
    char *start = first(NULL, 8 * MIB - 1, IS("reserve") ? PROT_NONE : WRITABLE, -1);
    if (IS("unmap")) {
        munmap(start, 8 * MIB);
    } else if (IS("unmap_parts")) {
        munmap(start + MIB, 2 * MIB);
        munmap(start + 2 * MIB, 2 * MIB);
    } else if (IS("grow") || IS("shrink")) {
        require(remap(start, 8 * MIB, (IS("grow") ? 20 : 3) * MIB, MREMAP_MAYMOVE));
    } else if (IS("fail")) {
        require(!remap(start, MIB, 2 * MIB, 0) && !remap(start, 8 * MIB, -MIB, MREMAP_MAYMOVE));
        require(munmap(start + 1, MIB) < 0 && munmap(start, -MIB) < 0);
        require(munmap(start, ((size_t)1 << 56) - (size_t)start - 1) < 0);
    } else if (IS("reserve")) {
        protect(start + MIB, 3 * MIB, WRITABLE);
    } else if (IS("forbid")) {
        protect(start, 2 * MIB, PROT_NONE);
        protect(start + 4 * MIB, MIB, PROT_READ);
    } else if (IS("fixed")) {
        second(start + MIB, 2 * MIB, WRITABLE, -1);
        second(start + 7 * MIB, MIB, PROT_NONE, -1);
    } else if (IS("file")) {
        munmap(second(start, 3 * MIB, PROT_READ, file), MIB);
    } else if (IS("break")) {
        move_break(6L << 20);
        move_break(-(2L << 20));
    } else if (IS("heap")) {
        use_heap();
    }
    last(NULL, 100 * MIB, WRITABLE, -1);
    last(NULL, 100 * MIB, PROT_READ, file);
    return 0;
}
