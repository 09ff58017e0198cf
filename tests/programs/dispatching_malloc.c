/* A malloc of the program's own that reaches glibc's through a table, and adds a header. */
#include <stddef.h>

enum { HEADER = 16, BLOCKS = 100 };

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void glibc_free(void *block) __asm__("__libc_free");

static volatile long calls;

static void *take(size_t size)
{
    char *block = glibc_malloc(size + HEADER);
    return block ? block + HEADER : NULL;
}

static void give(void *block)
{
    glibc_free((char *)block - HEADER);
    calls++;
}

static void *(*volatile taker)(size_t) = take;
static void (*volatile giver)(void *) = give;

__attribute__((noinline)) void *malloc(size_t size)
{
    void *block = taker(size);
    calls++;
    return block;
}

__attribute__((noinline)) void free(void *block)
{
    if (block)
        giver(block);
    calls++;
}

void *volatile kept[BLOCKS];

int main(void)
{
    for (int i = 0; i < BLOCKS; i++)
        kept[i] = malloc(1000);
    for (int i = 10; i < BLOCKS; i++)
        free(kept[i]);
    return 0;
}
