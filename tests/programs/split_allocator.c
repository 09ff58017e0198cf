// The outline of a jemalloc that link-time optimisation has merged into a layer above it, as in
// Redis. With STRAY, one more function has the fast path inlined.
#include <stddef.h>

#define APART __attribute__((noipa))

static char memory[1 << 20];
static size_t used;
static void *volatile cached, *volatile latest;

APART void *je_malloc_default(size_t size)
{
    return memory + (used += 256) - 256 + (size > 256);
}

APART void je_free_default(void *block)
{
    latest = block;
}

static inline void *take(size_t size)
{
    void *block = cached;
    cached = NULL;
    return block ? block : je_malloc_default(size);
}

static inline void give(void *block)
{
    if (cached)
        je_free_default(block);
    else
        cached = block;
}

APART void *je_malloc(size_t size)
{
    return take(size);
}

APART void je_free(void *block)
{
    give(block);
}

APART size_t zmalloc_used_memory(void)
{
    return used;
}

APART void *zmalloc(size_t size)
{
    return take(size);
}

APART void free_rest(void *block) __asm__("zfree.part.0");
void free_rest(void *block)
{
    give(block);
}

APART void zfree(void *block)
{
    if (block)
        free_rest(block);
}

APART void *stray_take(size_t size)
{
    return take(size);
}

APART void marked_site(void)
{
    for (int i = 0; i < 30; i++) {
        void *block = i % 2 ? zmalloc(10) : je_malloc(10);
        (i % 3 == 0 ? zfree : i % 3 == 1 ? free_rest : je_free)(block);
    }
    latest = zmalloc(7);
#ifdef STRAY
    latest = stray_take(100);
#endif
}

int main(void)
{
    marked_site();
}
