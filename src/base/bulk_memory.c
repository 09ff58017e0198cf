#include "base/bulk_memory.h"

#include "base/memory.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_MAPPED = 256 << 10,
    LARGEST_POOLED = 32 << 20, /* the most that glibc allows */
    RESERVE = 128 << 20,       /* address space only, until it is touched */
    USUAL_PAD = 128 << 10,
    LEAST_PREPARED = 128 << 10,
    LEAST_IN_HUGE_PAGES = 8 << 20,
};

void bulk_memory_map(void)
{
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED);
}

/* A new arena is made writable as far as the pad reaches, and stays so. */
void bulk_memory_open_arena(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!headroom_can_spare(2 * (size_t)RESERVE))
        return;
    pthread_mutex_lock(&lock);
    mallopt(M_TOP_PAD, LARGEST_POOLED);
    void *volatile block = malloc(1);
    mallopt(M_TOP_PAD, USUAL_PAD);
    free(block);
    pthread_mutex_unlock(&lock);
}

void bulk_memory_keep(void)
{
    if (!headroom_can_spare(RESERVE))
        return;
    mallopt(M_MMAP_THRESHOLD, LARGEST_POOLED);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

void bulk_memory_begin(void)
{
    if (!headroom_can_spare(2 * (size_t)RESERVE))
        return;
    bulk_memory_keep();
    mallopt(M_TOP_PAD, RESERVE);
    char *start = sbrk(0);
    void *volatile block = malloc(LARGEST_POOLED / 2); /* makes the heap grow by the reserve */
    free(block);
    mallopt(M_TOP_PAD, USUAL_PAD);
    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE); /* only a hint */
}

void bulk_memory_prepare(void *block, size_t size)
{
    if (size < LEAST_PREPARED)
        return;
    size_t offset = (uintptr_t)block % (size_t)getpagesize();
    /* Both are only hints. */
    if (size >= LEAST_IN_HUGE_PAGES)
        madvise((char *)block - offset, size + offset, MADV_HUGEPAGE);
    madvise((char *)block - offset, size + offset, MADV_POPULATE_WRITE);
}

void *bulk_memory_table(size_t count, size_t size)
{
    void *table = xcalloc(count, size);
    bulk_memory_prepare(table, count * size);
    return table;
}

void *bulk_memory_lazy_table(size_t count, size_t size)
{
    char *table = xcalloc(count, size);
    size_t offset = (uintptr_t)table % (size_t)getpagesize();
    if (count * size >= LEAST_IN_HUGE_PAGES)
        madvise(table - offset, count * size + offset, MADV_HUGEPAGE); /* only a hint */
    return table;
}
