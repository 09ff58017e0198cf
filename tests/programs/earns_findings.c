/* Each argument names a habit that earns a finding, or its sound twin that must not. A run that was
 * held up has another shape, so the program prints how long it ran and its longest delay. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noipa)) static

enum { MIB = 1 << 20, STEPS = 400, MANY = 40000 };

static void *volatile kept;
static void *blocks[1200000];
static double started, longest_delay;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void wait_until(double time)
{
    while (now() < time)
        usleep(2000);
    double delay = now() - time;
    longest_delay = delay > longest_delay ? delay : longest_delay;
}

/* For twice as long as the run has taken so far, and at least half a second. */
static void rest(void)
{
    double start = now(), length = 2 * (start - started) + 0.5;
    for (int i = 1; i <= STEPS; i++)
        wait_until(start + length * i / STEPS);
}

SITE void *remember_request(void)
{
    return kept = malloc(10000);
}

/* By the clock, so that it catches up when it has been kept waiting. */
static void serve(int limit, int clears_up)
{
    double start = now();
    for (int i = 0; i < STEPS; i++) {
        wait_until(start + 1.5 * i / STEPS);
        free(blocks[i % limit]);
        blocks[i % limit] = remember_request();
    }
    for (int i = 0; clears_up && i < limit; i++)
        free(blocks[i]);
}

SITE void format_message(int count)
{
    for (int i = 0; i < count; i++)
        free(kept = malloc(48));
}

SITE void append_record(int doubles)
{
    char *buffer = NULL;
    for (size_t size = 16, capacity = 0; size <= (size_t)16 * MANY; size += 16)
        if (size > capacity)
            buffer = realloc(buffer, capacity = doubles ? 2 * size : size);
    free(buffer);
}

SITE void resize_at_random(void)
{
    for (int round = 0; round < 1000; round++) {
        char *buffer = NULL;
        for (size_t i = 0; i < 300; i++)
            buffer = realloc(buffer, 1 + i * 7919 % 3000);
        free(buffer);
    }
}

SITE void load_batch(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(malloc(size), 1, size);
}

static void hold_batch(size_t count, size_t size)
{
    load_batch(count, size);
    rest();
}

static void drop_batch(int trims)
{
    load_batch(MANY, 1000);
    kept = malloc(1000); /* it pins the top of the heap */
    double held = now() + 0.1;
    wait_until(held);
    for (int i = 0; i < MANY; i++)
        free(blocks[i]);
    if (trims)
        malloc_trim(0);
    wait_until(held); /* counts the time that freeing took */
    rest();
}

SITE void map_arena(int touches)
{
    kept = mmap(NULL, 48 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(kept, 1, touches ? 48 * MIB : MIB);
}

int main(int argc, char **argv)
{
    started = now();
    for (int i = 1; i < argc; i++) {
#define ON(name, action) (strcmp(argv[i], name) == 0 ? (action) : (void)0)
        ON("grow", serve(STEPS, 0));
        ON("level-off", serve(STEPS / 4, 0));
        ON("grow-and-free", serve(STEPS, 1));
        ON("churn", format_message(300000));
        ON("churn-a-little", format_message(5000));
        ON("append", append_record(0));
        ON("double", append_record(1));
        ON("resize", resize_at_random());
        ON("retain", drop_batch(0));
        ON("trim", drop_batch(1));
        ON("tiny-blocks", hold_batch(1200000, 4));
        ON("large-blocks", hold_batch(MANY, 1000));
        ON("map", map_arena(1));
        ON("reserve", map_arena(0));
    }
    printf("%f %f\n", now() - started, longest_delay);
    return 0;
}
