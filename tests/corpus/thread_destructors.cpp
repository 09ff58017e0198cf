// build:
// expect: allocs=48 bytes=3200 leaked=1200
// C11 threads allocate as they end: in a thread_local's destructor, and in every round of a key's.
#include <cstdio>
#include <cstdlib>
#include <threads.h>

#define NOINLINE __attribute__((noinline, noipa))

extern "C" NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

constexpr int THREADS = 8;

static tss_t key;

struct Guard {
    ~Guard()
    {
        marked_site(150);
    }
};

static void end_round(void *block)
{
    static thread_local int rounds;
    std::free(block);
    std::free(marked_site(50));
    if (++rounds < TSS_DTOR_ITERATIONS)
        tss_set(key, std::malloc(1));
}

static int work(void *)
{
    thread_local Guard guard;
    tss_set(key, marked_site(50));
    return -7;
}

int main()
{
    tss_create(&key, end_round);
    for (int pair = 0; pair < THREADS / 2; pair++) {
        thrd_t threads[2];
        for (thrd_t &thread : threads)
            thrd_create(&thread, work, nullptr);
        for (thrd_t thread : threads) {
            int result;
            thrd_join(thread, &result);
            std::printf("result: %d\n", result);
        }
    }
}
