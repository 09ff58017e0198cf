/* exact_figures SCENE [WORD]: programs whose figures are hard to get exactly right. Each function
 * below says what is right. */
#define _GNU_SOURCE
#include <cairn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline, noclone))

enum { MEGABYTE = 1000000, THREADS = 2500, BIG_THREAD = 700 };

static void *volatile last_block;
static cairn_pool pool = CAIRN_POOL_INIT("nodes");

SITE void *take(size_t size)
{
    return last_block = malloc(size);
}

static void await_byte(int file)
{
    char byte;
    if (read(file, &byte, 1) < 0)
        abort();
}

static void send_byte(int file)
{
    if (write(file, "", 1) != 1)
        abort();
}

/* Parent and child each hold a megabyte just before the child dies. */
static void together(const char *death)
{
    int up[2], down[2];
    if (pipe(up) || pipe(down))
        abort();
    pid_t child = fork();
    if (!child) {
        setpgid(0, 0);
        take(MEGABYTE);
        send_byte(up[1]);
        await_byte(down[0]);
        __builtin_trap();
    }
    await_byte(up[0]);
    usleep(30000); /* the child falls asleep, and the recorder too */
    take(MEGABYTE);
    if (strcmp(death, "kill") == 0)
        kill(child, SIGKILL);
    else if (strcmp(death, "group") == 0)
        killpg(child, SIGTERM);
    else
        send_byte(down[1]);
    wait(NULL);
}

/* No two processes ever hold their megabyte at once, however the parent learns of a death. */
static void in_turn(void)
{
    for (int i = 0; i < 40; i++) {
        int up[2];
        if (pipe(up))
            abort();
        pid_t child = fork();
        if (!child) {
            take(MEGABYTE);
            send_byte(up[1]);
            if (i % 2)
                raise(SIGKILL);
            pause();
        }
        await_byte(up[0]);
        if (i % 2 == 0)
            kill(child, SIGKILL);
        wait(NULL);
        free(take(MEGABYTE));
        kill(child, SIGCHLD); /* which fails */
        close(up[0]);
        close(up[1]);
    }
}

static char *pages;

SITE void *result(void)
{
    return last_block = malloc(7);
}

static void *work(void *argument)
{
    long number = (long)argument;
    pthread_setname_np(pthread_self(), number == BIG_THREAD ? "big" : "worker");
    take(number == BIG_THREAD ? MEGABYTE : 100);
    cairn_pool_alloc(&pool, &pages[number], 10);
    last_block = mmap(pages + number * getpagesize(), 1, PROT_READ,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    return result();
}

/* Threads in turn leak a little, but one leaks much. Each one's result is a temporary block. */
static void threads(void)
{
    static void *results[THREADS];
    size_t size = (size_t)THREADS * getpagesize();
    pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, (void *)i);
        pthread_join(thread, &results[i]);
    }
    for (int i = 0; i < THREADS; i++)
        free(results[i]);
    cairn_pool_reset(&pool);
    munmap(pages, size);
}

/* For each number on stdin: a mark, then brief spikes of so many pages in the heap, in mappings and
 * in a pool. The pool gets there by steps, with a free after each. */
static void spikes(void)
{
    static char nodes[1000];
    for (size_t count, page = (size_t)getpagesize(); scanf("%zu", &count) == 1;) {
        cairn_mark("step");
        free(take(count * page));
        munmap(mmap(NULL, count * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               count * page);
        for (size_t i = 1; i < count; i++) {
            cairn_pool_alloc(&pool, &nodes[i], page);
            cairn_pool_alloc(&pool, nodes, page);
            cairn_pool_free(&pool, nodes);
        }
        cairn_pool_reset(&pool);
        dprintf(STDOUT_FILENO, "done\n");
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "together") == 0)
        together(argv[2]);
    else if (argc == 2 && strcmp(argv[1], "in-turn") == 0)
        in_turn();
    else if (argc == 2 && strcmp(argv[1], "threads") == 0)
        threads();
    else if (argc == 2 && strcmp(argv[1], "spikes") == 0)
        spikes();
    else
        return 2;
    return 0;
}
