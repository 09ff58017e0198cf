/* contended THREADS HOLD_US ROUNDS: each thread holds one lock for that long in `culprit`, takes it
 * for no time in `bystander`, and works as long again without it. With a negative time the holder
 * sleeps. Prints the microseconds that the threads spent taking the lock while it was held. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 64, VISITS = 4, STEPS_PER_US = 2000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long hold_us, rounds;
static atomic_long waited_ns;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void take(void)
{
    if (pthread_mutex_trylock(&lock) == 0)
        return;
    long start = now_ns();
    pthread_mutex_lock(&lock);
    waited_ns += now_ns() - start;
}

static void pass_time(void)
{
    if (hold_us < 0)
        usleep((useconds_t)-hold_us);
    for (volatile long i = 0; i < hold_us * STEPS_PER_US; i++)
        ;
}

__attribute__((noipa)) static void culprit(void)
{
    take();
    pass_time();
    pthread_mutex_unlock(&lock);
}

__attribute__((noipa)) static void bystander(void)
{
    take();
    pthread_mutex_unlock(&lock);
}

__attribute__((noipa)) static void innocent(void)
{
    pass_time();
    __asm__ volatile("");
}

static void *work(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        culprit();
        innocent();
        for (int i = 0; i < VISITS; i++)
            bystander();
    }
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[MAX_THREADS];
    long thread_count = count == 4 ? strtol(arguments[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    hold_us = strtol(arguments[2], NULL, 10);
    rounds = strtol(arguments[3], NULL, 10);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("waited %ld\n", waited_ns / 1000);
    return 0;
}
