/* Usage: two_phases SEED
 * Allocates and frees at random in `wanted` and in `unwanted`, and prints the peak of `wanted`'s
 * blocks. With seed 0, the two follow each other, and `unwanted` holds far more. */
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 200, STEPS = 4000 };

static void *volatile blocks[2][SLOTS];
static size_t sizes[SLOTS], live, peak;

__attribute__((noinline)) static void wanted(int slot, size_t size)
{
    free(blocks[0][slot]);
    blocks[0][slot] = size ? malloc(size) : NULL;
    live += size - sizes[slot];
    sizes[slot] = size;
    peak = live > peak ? live : peak;
}

__attribute__((noinline)) static void unwanted(int slot, size_t size)
{
    free(blocks[1][slot]);
    blocks[1][slot] = size ? malloc(size) : NULL;
}

int main(int argc, char **argv)
{
    unsigned seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    if (!seed) {
        unwanted(0, 100 << 20);
        unwanted(0, 0);
        for (int slot = 0; slot < SLOTS; slot++)
            wanted(slot, 16000 + 16 * (size_t)slot);
    }
    for (int step = 0, steps = seed ? STEPS : 0; step < steps; step++) {
        int slot = rand_r(&seed) % SLOTS;
        size_t size = rand_r(&seed) % 3 ? (size_t)16 << rand_r(&seed) % 14 : 0;
        (rand_r(&seed) % STEPS > step ? unwanted : wanted)(slot, size);
    }
    for (int slot = 0; slot < SLOTS; slot++)
        wanted(slot, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("%zu\n", peak);
}
