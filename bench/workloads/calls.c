/* Usage: calls MILLIONS [THREADS]. Calls a small function from four places in each thread, and
 * prints the nanoseconds of CPU time that a call took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PLACES = 4, MAX_THREADS = 64 };

static long rounds;

__attribute__((noinline)) long counted(long value)
{
    __asm__ volatile("" : "+r"(value));
    return 3 * value + 1;
}

static void *work(void *result)
{
    long value = 0;
    for (long i = 0; i < rounds; i++)
        value = counted(counted(counted(counted(value)))) % 1024;
    *(long *)result = value;
    return NULL;
}

int main(int count, char **arguments)
{
    rounds = strtol(arguments[1], NULL, 10) * 1000000 / PLACES;
    long thread_count = count > 2 ? strtol(arguments[2], NULL, 10) : 1, results[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    clock_t start = clock();
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%.3f\n", 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC /
                         (double)(thread_count * rounds * PLACES));
}
