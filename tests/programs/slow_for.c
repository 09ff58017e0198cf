/* Is slow for the one reason that its first argument names. The second says how much to do. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { THREADS = 4 };

static long amount;

static void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static void *touch(char *block, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 4096)
        block[offset] = 1;
    return keep(block);
}

NOINLINE static void fill_and_drop(int count, size_t size)
{
    void *blocks[64];
    for (int i = 0; i < count; i++)
        blocks[i] = touch(malloc(size), size);
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

static void trimming(void)
{
    for (long i = 0; i < amount; i++)
        fill_and_drop(64, 60000);
}

/* The first round raises glibc's mmap threshold, so the later ones come from the heap. */
static void trimming_large(void)
{
    for (long i = 0; i < amount; i++)
        fill_and_drop(8, 1 << 20);
}

static void mapping(void)
{
    for (long i = 0; i < amount; i++)
        fill_and_drop(1, 40 << 20);
}

/* More blocks of each size than a thread's cache holds. The heap's top stays in use. */
NOINLINE static void small_blocks(void)
{
    static void *blocks[256];
    for (long round = 0; round < amount; round++) {
        for (size_t i = 0; i < 256; i++)
            blocks[i] = keep(malloc(144 + 16 * (i % 8)));
        for (size_t i = 0; i < 256; i++)
            free(blocks[i * 37 % 256]);
    }
}

/* Too large for a thread's cache, so each call takes its arena's lock. */
NOINLINE static void *allocate_together(void *unused)
{
    for (long i = 0; i < amount; i++)
        free(keep(malloc(2000)));
    return unused;
}

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* With MALLOC_ARENA_MAX=1. */
static void arena(void)
{
    in_threads(allocate_together);
}

NOINLINE static void *nap(void *unused)
{
    for (long i = 0; i < amount; i++)
        usleep(1000);
    return keep(unused);
}

NOINLINE static void *nap_in_turn(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (long i = 0; i < amount; i++) {
        pthread_mutex_lock(&lock);
        usleep(1000);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void naps(void)
{
    in_threads(nap);
}

static void naps_in_turn(void)
{
    in_threads(nap_in_turn);
}

NOINLINE static void arithmetic(void)
{
    for (long i = 0; i < amount * 100000; i++)
        keep(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } reasons[] = {
        {"trimming", trimming},
        {"trimming-large", trimming_large},
        {"mapping", mapping},
        {"small-blocks", small_blocks},
        {"arena", arena},
        {"naps", naps},
        {"naps-in-turn", naps_in_turn},
        {"arithmetic", arithmetic},
    };
    for (size_t i = 0; argc == 3 && i < sizeof reasons / sizeof *reasons; i++) {
        if (strcmp(argv[1], reasons[i].name) == 0) {
            amount = strtol(argv[2], NULL, 10);
            reasons[i].run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
