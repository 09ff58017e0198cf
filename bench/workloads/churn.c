/* The worst case for a heap profiler: threads that do nothing but free and malloc,
 * about 20 frames deep. Usage: churn THREADS ALLOCATIONS_PER_THREAD [IDLE_THREADS] */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { SLOTS = 4096, BATCH = 10000, MAX_THREADS = 256 };

struct worker {
    uint64_t random;
    void *slots[SLOTS];
};

static long batches;

__attribute__((noinline)) static void replace_one(struct worker *w)
{
    w->random ^= w->random << 13;
    w->random ^= w->random >> 7;
    w->random ^= w->random << 17;
    void **slot = &w->slots[w->random % SLOTS];
    free(*slot);
    *slot = malloc(16 + (w->random >> 20) % 256);
}

__attribute__((noinline)) static void descend(struct worker *w, int depth)
{
    if (depth > 0)
        descend(w, depth - 1);
    else
        for (int i = 0; i < BATCH; i++)
            replace_one(w);
    __asm__ volatile(""); /* keeps the recursion from becoming a loop */
}

static void *work(void *seed)
{
    struct worker w = {.random = 88172645463325252u + (uintptr_t)seed};
    for (long i = 0; i < batches; i++)
        descend(&w, 16 + (int)(i % 8));
    return NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    long threads = argc >= 3 ? atol(argv[1]) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        return 2;
    batches = atol(argv[2]) / BATCH;
    pthread_t ids[MAX_THREADS];
    for (long i = argc > 3 ? atol(argv[3]) : 0; i > 0; i--)
        if (pthread_create(&ids[0], NULL, idle, NULL))
            return 1;
    for (long i = 1; i < threads; i++)
        pthread_create(&ids[i], NULL, work, (void *)i);
    work(NULL);
    for (long i = 1; i < threads; i++)
        pthread_join(ids[i], NULL);
    return 0;
}
