// Calls functions that mimalloc has gained since 2.0. Built with LIBRARY, this file stands in for a
// mimalloc that has them, does not define malloc, and calls itself as mimalloc does.
#include <stddef.h>

void *mi_malloc(size_t size);
void mi_free(void *block);
void *mi_umalloc(size_t size, size_t *usable);
void *mi_urealloc(void *block, size_t size, size_t *before, size_t *after);
void mi_ufree(void *block, size_t *usable);
void *mi_theap_get_default(void);
void *mi_theap_malloc(void *heap, size_t size);
void *mi_theap_calloc(void *heap, size_t count, size_t size);

#ifdef LIBRARY

void *mi_theap_get_default(void)
{
    static size_t used;
    return &used;
}

void *mi_theap_malloc(void *heap, size_t size)
{
    static _Alignas(16) char arena[1 << 20];
    return arena + (*(size_t *)heap += (size + 15) & -16) - ((size + 15) & -16);
}

void *mi_theap_calloc(void *heap, size_t count, size_t size)
{
    return mi_theap_malloc(heap, count * size);
}

void *mi_malloc(size_t size)
{
    return mi_theap_malloc(mi_theap_get_default(), size);
}

void mi_free(void *block)
{
    (void)block;
}

void *mi_umalloc(size_t size, size_t *usable)
{
    return mi_malloc(*usable = size);
}

void *mi_urealloc(void *block, size_t size, size_t *before, size_t *after)
{
    mi_ufree(block, before);
    return mi_umalloc(size, after);
}

void mi_ufree(void *block, size_t *usable)
{
    *usable = 0;
    mi_free(block);
}

#else

int main(void)
{
    size_t before, after;
    mi_ufree(mi_urealloc(mi_umalloc(1, &after), 20, &before, &after), &after);
    mi_free(mi_theap_malloc(mi_theap_get_default(), 300));
    mi_theap_calloc(mi_theap_get_default(), 4, 1000);
    mi_malloc(50000);
}

#endif
