/* Leaves free memory resident in known ways, under whichever allocator it is given. The first
 * argument is the habit. After each step it prints its RSS and waits for a line, or the end of its
 * input: once it has freed, and once it has asked the allocator to return what it can. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCKS = 160000, BYTES = 400, KEEP_ONE_IN = 9, DENSE_BLOCKS = 20000 };
enum { DENSE_BYTES = 1000, THREADS = 4, WORKERS = 4 };

static void *blocks[BLOCKS], *dense[DENSE_BLOCKS];

#define ALLOCATING(name)                                  \
    static __attribute__((noipa)) void *name(size_t size) \
    {                                                     \
        void *block = memset(malloc(size), 1, size);      \
        __asm__ volatile("" : : "r"(block) : "memory");   \
        return block;                                     \
    }

ALLOCATING(make_session)
ALLOCATING(make_scratch)
ALLOCATING(make_table)

static void report(const char *step)
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%*d %ld", &pages) != 1)
        exit(2);
    fclose(file);
    printf("%s %ld\n", step, pages * getpagesize());
    fflush(stdout);
    getchar();
}

static void release(void)
{
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    void (*release_free)(void) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
    if (mallctl)
        mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
    else if (release_free)
        release_free();
    else
        malloc_trim(0);
}

/* The sessions outlive their neighbours, and lie either among them or after them. */
static void serve(bool is_apart)
{
    for (size_t i = 0; i < DENSE_BLOCKS; i++)
        dense[i] = make_table(DENSE_BYTES);
    for (size_t i = 0; i < BLOCKS; i++) {
        bool lasts = is_apart ? i >= BLOCKS - BLOCKS / KEEP_ONE_IN : i % KEEP_ONE_IN == 0;
        blocks[i] = lasts ? make_session(BYTES) : make_scratch(BYTES);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        if (is_apart ? i < BLOCKS - BLOCKS / KEEP_ONE_IN : i % KEEP_ONE_IN != 0)
            free(blocks[i]);
}

static pthread_barrier_t barrier;

/* Blocks this small wait in glibc's fast bins, so that freeing them trims nothing. */
static void *work_in_arena(void *unused)
{
    void **list = NULL;
    for (size_t i = 0; i < BLOCKS / 2; i++) {
        void **node = make_scratch(120);
        *node = NULL;
        if (list)
            *list = node;
        else
            unused = node;
        list = node;
    }
    pthread_barrier_wait(&barrier);
    for (void **node = unused, **next; node; node = next) {
        next = *node;
        free(node);
    }
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

static void use_arenas(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, NULL, work_in_arena, NULL);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static __attribute__((noipa)) void reserve_block(void)
{
    blocks[0] = malloc((size_t)256 * MIB);
    *(volatile char *)blocks[0] = 1;
}

static __attribute__((noipa)) void map_sparsely(void)
{
    size_t size = (size_t)2048 * MIB;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    blocks[1] = memset(start, 1, (size_t)8 * MIB);
}

/* Half of what the workers share is inherited heap, and half is shared memory. */
static void share_with_workers(void)
{
    enum { HALF = 32 * MIB };
    volatile char *shared =
        mmap(NULL, HALF, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    blocks[0] = make_table(HALF);
    int ready[2], done[2];
    if (pipe(ready) || pipe(done))
        exit(2);
    for (size_t i = 0; i < WORKERS; i++) {
        if (fork())
            continue;
        close(done[1]);
        for (size_t at = 0; at < HALF; at += 4096)
            shared[at] = 1;
        exit(write(ready[1], "", 1) != 1 || read(done[0], &(char){0}, 1) != 0);
    }
    for (size_t i = 0; i < WORKERS; i++)
        if (read(ready[0], &(char){0}, 1) != 1)
            exit(2);
    report("shared");
    close(done[1]);
    while (wait(NULL) > 0)
        ;
}

int main(int count, char **arguments)
{
    const char *habit = count > 1 ? arguments[1] : "";
    if (strcmp(habit, "workers") == 0) {
        share_with_workers();
        return 0;
    }
    if (strcmp(habit, "untouched") == 0) {
        reserve_block();
        map_sparsely();
        blocks[2] = make_table((size_t)16 * MIB);
    } else if (strcmp(habit, "arenas") == 0) {
        use_arenas();
    } else {
        serve(strcmp(habit, "apart") == 0);
    }
    report("freed");
    release();
    report("released");
    return 0;
}
