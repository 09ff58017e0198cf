/* A run with some of everything that the page shows, and with markup in every name that it can
 * choose. The first argument scales what `grow` holds. */
#define _GNU_SOURCE
#include <cairn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define MARKUP "</script><img onerror=alert(1) src=x>"

enum { STEPS = 12, PAUSE_MICROSECONDS = 8000, MAPPED_BYTES = 1 << 20 };

static void *volatile sink;
static cairn_pool pool = CAIRN_POOL_INIT("nodes");

static KEEP void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;)
        for (volatile int i = 0; i < 10000; i = i + 1)
            ;
}

static KEEP void *grow(size_t size)
{
    return sink = malloc(size); /* </script><img onerror=alert(1) src=x> */
}

static KEEP void descend(int depth);

static KEEP void climb(int depth)
{
    descend(depth - 1);
    sink = NULL;
}

static KEEP void descend(int depth)
{
    free(sink = strdup(MARKUP));
    if (depth)
        climb(depth);
    sink = NULL;
}

static KEEP void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    char *volatile block = NULL;
    for (size_t step = 1; step <= STEPS; step++) {
        block = realloc(block, step * 3000);
        usleep(PAUSE_MICROSECONDS);
    }
    free(block);
    return NULL;
}

static KEEP void load(size_t scale)
{
    char *arena = grow((size_t)STEPS * 100);
    for (size_t step = 0; step < STEPS; step++) {
        grow(scale * 50000);
        cairn_pool_alloc(&pool, arena + step * 100, 100);
        cairn_counter(MARKUP, (long)step);
        descend((int)step);
        burn();
        usleep(PAUSE_MICROSECONDS);
    }
}

static KEEP void spike(size_t size)
{
    void *mapping = mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    free(sink = malloc(size));
    usleep(5 * PAUSE_MICROSECONDS);
    munmap(mapping, MAPPED_BYTES);
}

static KEEP void leak_in_odd_file(void);

int main(int argc, char **argv)
{
    size_t scale = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    if (!fork()) {
        spike(700000);
        load(1);
        _exit(0);
    }
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, work, "worker");
    pthread_create(&threads[1], NULL, work, "<img onerror=x>");
    load(scale);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    wait(NULL);
    cairn_mark("loaded");
    cairn_pool_reset(&pool);
    spike(9000000 / scale);
    cairn_mark(MARKUP);
    leak_in_odd_file();
    usleep(10 * PAUSE_MICROSECONDS);
    return 0;
}

#line 1 "</script><img onerror=alert(1) src=x>.c"
static KEEP void leak_in_odd_file(void)
{
    sink = malloc(4321);
}
