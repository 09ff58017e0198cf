// An arena on top of malloc, and a heap of fixed slots in static memory. Neither tells Cairn of
// its blocks, unless VALGRIND is defined: then the arena tells Valgrind.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef VALGRIND
#include <valgrind/valgrind.h>
#else
#define VALGRIND_MEMPOOL_ALLOC(...)
#define VALGRIND_MEMPOOL_FREE(...)
#define VALGRIND_DESTROY_MEMPOOL(...)
#define VALGRIND_MALLOCLIKE_BLOCK(...)
#define VALGRIND_RESIZEINPLACE_BLOCK(...)
#define VALGRIND_FREELIKE_BLOCK(...)
#endif

#define APART __attribute__((noinline))
#ifndef MAYBE_INLINE
#define MAYBE_INLINE APART
#endif

enum { ARENA_BYTES = 1 << 16, SLOT_BYTES = 256, SLOTS = 64 };

struct arena {
    char *memory;
    size_t used, given_back;
};

MAYBE_INLINE void *arena_take(struct arena *arena, size_t size)
{
    if (!arena->memory)
        arena->memory = malloc(ARENA_BYTES);
    void *block = arena->memory + arena->used;
    arena->used += size;
    VALGRIND_MEMPOOL_ALLOC(arena, block, size);
    return block;
}

APART void *arena_take_zeroed(struct arena *arena, unsigned count, unsigned size)
{
    return memset(arena_take(arena, (size_t)count * size), 0, (size_t)count * size);
}

// Some of its arguments come on the stack, and some in vector registers.
APART void *arena_take_tagged(struct arena *arena, double weight, size_t size, long a, long b,
                              long c, long d, long e, long f)
{
    double *block = arena_take(arena, size);
    *block = weight + (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f);
    return block;
}

static struct arena arenas[2];

APART void arena_give(void *block)
{
    struct arena *arena = &arenas[(size_t)((char *)block - arenas[1].memory) < ARENA_BYTES];
    arena->given_back++;
    VALGRIND_MEMPOOL_FREE(arena, block);
}

APART void arena_clear(struct arena *arena)
{
    VALGRIND_DESTROY_MEMPOOL(arena);
    free(arena->memory);
    *arena = (struct arena){0};
}

// These two change few registers, so GCC lets their callers keep values in the others.
static char slots[SLOTS][SLOT_BYTES];
static uint64_t taken;

APART void *slot_take(size_t size)
{
    int index = __builtin_ctzll(~taken);
    taken |= (uint64_t)1 << index;
    VALGRIND_MALLOCLIKE_BLOCK(slots[index], 1, 0, 0);
    VALGRIND_RESIZEINPLACE_BLOCK(slots[index], 1, size, 0);
    return size <= SLOT_BYTES ? slots[index] : NULL;
}

APART void slot_give(void *block)
{
    taken &= ~((uint64_t)1 << ((char *)block - *slots) / SLOT_BYTES);
    VALGRIND_FREELIKE_BLOCK(block, 0);
}

APART double use_slots(long a, long b, long c, long d, double x, double y)
{
    for (int i = 0; i < 20; i++) {
        void *block = slot_take(100);
        a += b ^ i, b += c * 3, c += d + a, d ^= a + b, x = x * 0.5 + y, y += 1.25;
        if (i % 4)
            slot_give(block);
        a -= d / 8, x += y;
    }
    return (double)((a + b + c + d) % 1000) + x;
}

static void *volatile latest;

APART void use_first_arena(void)
{
    for (int i = 0; i < 10; i++)
        latest = arena_take(&arenas[0], 100);
    latest = arena_take_zeroed(&arenas[0], 5, 40);
}

APART double use_second_arena(long n)
{
    latest = arena_take(&arenas[1], 1000);
    arena_give(latest);
    return *(double *)arena_take_tagged(&arenas[1], 0.5, 64, n, n + 1, n + 2, n + 3, n + 4, n + 5);
}

int main(int count, char **words)
{
    (void)words;
    use_first_arena();
    printf("%f\n", use_second_arena(count));
    arena_clear(&arenas[0]);
    printf("%f\n", use_slots(count, count + 1, count + 2, count + 3, count, count * 2));
}
