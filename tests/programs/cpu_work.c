/* Spends CPU time in the way that its argument names. Work is measured by the thread's own clock,
 * so the shares hold on a busy machine too. */
#define _GNU_SOURCE
#include "thread_clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define FOR_MILLISECONDS(n) for (long end = thread_ms() + (n); thread_ms() < end;)

static volatile long sink;
static char buffer[1 << 20];

NOINLINE static void compute(long milliseconds)
{
    FOR_MILLISECONDS(milliseconds)
    for (int i = 0; i < 200000; i++)
        sink += i;
}

NOINLINE static void three_quarters(void)
{
    compute(300);
    sink++;
}

NOINLINE static void one_quarter(void)
{
    compute(100);
    sink++;
}

static void *split(void *name)
{
    pthread_setname_np(pthread_self(), name);
    three_quarters();
    one_quarter();
    return NULL;
}

static void in_threads(void)
{
    pthread_t first, second;
    usleep(50000);
    pthread_create(&first, NULL, split, "first");
    pthread_create(&second, NULL, split, "second");
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

static void in_children(void)
{
    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            exit(split("child") != NULL);
    while (wait(NULL) > 0)
        ;
}

static void handler(int signal)
{
    compute(200);
    sink += signal;
}

NOINLINE static void in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    sink++;
}

/* Most of this is PLT stubs and the vDSO. */
NOINLINE static void in_stubs(void)
{
    struct timespec now;
    FOR_MILLISECONDS(300)
    {
        for (int i = 0; i < 10000; i++) {
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
            sink += (long)pthread_self() + (long)strlen(buffer + (sink & 1));
        }
    }
}

NOINLINE static void in_kernel(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    FOR_MILLISECONDS(300)
    sink += read(zeros, buffer, sizeof buffer);
}

NOINLINE static void in_malloc(void)
{
    FOR_MILLISECONDS(300)
    {
        for (int i = 0; i < 10000; i++) {
            void *volatile block = malloc(32);
            free(block);
        }
    }
}

NOINLINE static void touch_pages(void)
{
    enum { PAGES = 2000, ROUNDS = 50 };
    for (int round = 0; round < ROUNDS; round++) {
        char *pages = mmap(NULL, PAGES * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, PAGES * 4096, MADV_NOHUGEPAGE);
        for (size_t i = 0; i < PAGES; i++)
            pages[i * 4096] = 1;
        munmap(pages, PAGES * 4096);
    }
}

NOINLINE static void descend(int depth)
{
    volatile char frame[1000] = {0};
    if (depth)
        descend(depth - 1);
    else
        compute(200);
    sink += frame[0];
}

static void *serve_forever(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (;;)
        one_quarter();
}

/* Says when both threads exist, and works until its input ends. */
static void serve(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, serve_forever, "first");
    pthread_create(&thread, NULL, serve_forever, "second");
    puts("ready");
    fflush(stdout);
    getchar();
}

static void deep(void)
{
    descend(200);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"threads", in_threads}, {"children", in_children},
                {"handler", in_handler}, {"stubs", in_stubs},
                {"kernel", in_kernel},   {"malloc", in_malloc},
                {"faults", touch_pages}, {"deep", deep},
                {"serve", serve}};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (argc > 1 && strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
