// build: -pthread
// expect: allocs=200000 bytes=8000000 leaked=0 via=produce
// One thread allocates alone, beside another that sleeps. Halfway, the other begins to free its
// blocks, which change hands with no lock and whose addresses come back at once.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { ITEMS = 200000 };
static _Atomic(void *) handed;
static atomic_bool is_over;
static sem_t halfway;

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

NOINLINE void produce(void)
{
    for (int i = 0; i < ITEMS; i++) {
        if (i == ITEMS / 2)
            sem_post(&halfway);
        free(atomic_exchange(&handed, marked_site(40)));
    }
    is_over = true;
}

static void *consume(void *unused)
{
    sem_wait(&halfway);
    while (!is_over)
        free(atomic_exchange(&handed, NULL));
    free(handed);
    return unused;
}

int main(void)
{
    pthread_t consumer;
    sem_init(&halfway, 0, 0);
    if (pthread_create(&consumer, NULL, consume, NULL))
        return 1;
    produce();
    pthread_join(consumer, NULL);
    puts("done");
}
