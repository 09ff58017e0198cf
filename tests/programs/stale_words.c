/* Prints how many copies of a new block's address each call has left below the stack pointer. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum { DEAD_WORDS = 2048, ROUNDS = 300 };

static void *volatile old_block;

static APART void wipe_stack(void)
{
    char room[DEAD_WORDS * 8 + 1024];
    explicit_bzero(room, sizeof room);
}

static APART size_t count_copies(uintptr_t disguised)
{
    const volatile uintptr_t *top = __builtin_frame_address(0);
    size_t count = 0;
    for (size_t i = 1; i <= DEAD_WORDS; i++) {
        uintptr_t word = ~top[-i];
        __asm__ volatile("" : "+r"(word));
        count += word == disguised;
    }
    return count;
}

static APART uintptr_t by_malloc(void)
{
    return ~(uintptr_t)malloc(40);
}

static APART uintptr_t by_calloc(void)
{
    return ~(uintptr_t)calloc(5, 8);
}

static APART uintptr_t by_aligned_alloc(void)
{
    return ~(uintptr_t)aligned_alloc(16, 48);
}

static APART uintptr_t by_realloc(void)
{
    return ~(uintptr_t)realloc(old_block, 200);
}

int main(void)
{
    static const struct {
        const char *name;
        uintptr_t (*call)(void);
    } calls[] = {{"malloc", by_malloc},
                 {"calloc", by_calloc},
                 {"aligned_alloc", by_aligned_alloc},
                 {"realloc", by_realloc}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        size_t copies = 0;
        for (int round = 0; round < ROUNDS; round++) {
            old_block = malloc(8);
            void *volatile after_it = malloc(8);
            wipe_stack();
            copies += count_copies(calls[i].call());
            free(after_it);
        }
        printf("%s %zu\n", calls[i].name, copies);
    }
}
