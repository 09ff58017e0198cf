/* Uses 32 MiB in the way that its first argument names, mostly past Cairn's hooks. With a second
 * argument it then says "ready", and waits for the end of its input. */
#define _GNU_SOURCE
#include "direct_call.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 32 << 20, BLOCK = 1000, BLOCKS = BYTES / BLOCK };
enum { ACCESS = PROT_READ | PROT_WRITE, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };

void *private_take(size_t size, int flags) __attribute__((weak)); /* a linked-in jemalloc's */

static __thread char thread_data[BYTES / 4];

static void *touch(void *memory, size_t size)
{
    for (size_t i = 0; i < size; i += 512)
        ((volatile char *)memory)[i] = 1;
    return memory;
}

static void use_jemalloc(void)
{
    for (int i = 0; i < BLOCKS; i++)
        touch(private_take(BLOCK, 0), BLOCK);
}

static void use_mmap_call(void)
{
    touch(map_directly(BYTES), BYTES);
}

/* At an address that one of glibc's arenas could have. */
static void use_aligned_call(void)
{
    const long size = 2L * BYTES, start = (long)map_directly(2 * size);
    long aligned = (start + size) & -size;
    call_directly(SYS_munmap, start, aligned - start, 0, 0);
    touch((void *)aligned, BYTES);
}

static void use_spike(void)
{
    call_directly(SYS_munmap, (long)touch(map_directly(BYTES), BYTES), BYTES, 0, 0);
}

static void use_brk_call(void)
{
    char *start = (char *)call_directly(SYS_brk, 0, 0, 0, 0);
    call_directly(SYS_brk, (long)start + BYTES, 0, 0, 0);
    touch(start, BYTES);
}

static size_t offset_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        abort();
    return strtoul(text, NULL, 16);
}

/* Finds the real malloc by the symbols in libc's file, as libraries that patch the GOT do. */
static void use_glibc_directly(void)
{
    char *base = (char *)getpid - offset_in("GETPID_OFFSET");
    void *(*allocate)(size_t) = (void *(*)(size_t))(base + offset_in("MALLOC_OFFSET"));
    int mixes = getenv("MIXED") != NULL;
    for (int i = 0; i < BLOCKS; i++) {
        touch(allocate(BLOCK), BLOCK);
        if (mixes)
            touch(malloc(8), 8);
    }
}

static void use_worker(void)
{
    if (fork() == 0)
        touch(map_directly(BYTES), BYTES);
    wait(NULL);
}

static void use_own_mapping(void)
{
    touch(mmap(NULL, BYTES, ACCESS, FLAGS, -1, 0), BYTES);
}

static void use_thread_data(void)
{
    touch(thread_data, sizeof thread_data);
}

static void use_fast_bins(void)
{
    static void *blocks[BYTES / 128];
    for (size_t i = 0; i < BYTES / 128; i++)
        blocks[i] = touch(malloc(100), 100);
    for (size_t i = 0; i < BYTES / 128; i++)
        free(blocks[i]);
}

/* Large blocks and mappings come and go while the recorder reads /proc. */
static void *churn(void *unused)
{
    for (size_t size = BYTES / 2; size < 3 * BYTES / 2; size += BYTES / 8) {
        free(realloc(touch(malloc(size), size), 2 * size));
        munmap(mmap(NULL, size, ACCESS, FLAGS | MAP_POPULATE, -1, 0), size);
    }
    return unused;
}

static void use_churn(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    churn(NULL);
    pthread_join(thread, NULL);
}

static const struct {
    const char *name;
    void (*use)(void);
} ways[] = {
    {"jemalloc", use_jemalloc},
    {"mmap-call", use_mmap_call},
    {"aligned-call", use_aligned_call},
    {"spike", use_spike},
    {"brk-call", use_brk_call},
    {"glibc", use_glibc_directly},
    {"worker", use_worker},
    {"own-mapping", use_own_mapping},
    {"thread-data", use_thread_data},
    {"fast-bins", use_fast_bins},
    {"churn", use_churn},
};

int main(int argc, char **argv)
{
    touch(malloc(BLOCK), BLOCK);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].use();
    if (argc > 2 && write(1, "ready\n", 6) == 6)
        while (read(0, &(char){0}, 1) > 0)
            ;
    return 0;
}
