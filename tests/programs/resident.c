/* Makes 32 MiB resident in the way that its argument names. */
#define _GNU_SOURCE
#include "direct_call.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 32 << 20, BLOCK = 4000, BLOCKS = BYTES / BLOCK };

static char static_data[BYTES];
static void *blocks[BLOCKS];

static void *touch(void *memory, size_t size)
{
    for (size_t i = 0; i < size; i += 512)
        ((volatile char *)memory)[i] = 1;
    return memory;
}

static void *fill_heap(void *unused)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = touch(malloc(BLOCK), BLOCK);
    return unused;
}

static void fill_with_padding(void)
{
    for (int i = 0; i < BYTES / 32; i++)
        touch(malloc(1), 1);
}

static void *fill_stack(void *unused)
{
    char local[BYTES];
    touch(local, sizeof local);
    exit(unused != NULL);
}

static void run_in_thread(void *(*work)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * BYTES);
    pthread_create(&thread, &attributes, work, NULL);
    pthread_join(thread, NULL);
}

/* The child has three times 32 MiB: shared, in the heap, and in a private mapping. */
static void share_with_child(void *shared)
{
    blocks[0] = touch(malloc(BYTES), BYTES);
    touch(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BYTES);
    if (fork() == 0)
        touch(shared, BYTES);
    wait(NULL);
}

static long resident_pages(void)
{
    char text[128] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0)
        abort();
    close(file);
    return atol(strchr(text, ' '));
}

/* Keeps a tenth of its blocks for a while, and then says whether malloc_trim returns much. */
static void keep_a_tenth(int is_scattered)
{
    enum { SMALL = 256, COUNT = BYTES / SMALL };
    static void *small[COUNT];
    for (int i = 0; i < COUNT; i++)
        small[i] = touch(malloc(SMALL), SMALL);
    for (int i = 0; i < COUNT; i++)
        if (is_scattered ? i % 10 : i < COUNT - COUNT / 10)
            free(small[i]);
    sleep(1);
    long before = resident_pages();
    malloc_trim(0);
    fputs(resident_pages() < before / 2 ? "trimmed" : "kept", stdout);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (strcmp(way, "heap") == 0 || strcmp(way, "freed") == 0 || strcmp(way, "trimmed") == 0)
        fill_heap(NULL);
    for (int i = 0; strcmp(way, "freed") == 0 && i < BLOCKS - 1; i++)
        free(blocks[i]);
    for (int i = 0; strcmp(way, "trimmed") == 0 && i < BLOCKS; i++)
        free(blocks[i]);
    if (strcmp(way, "padding") == 0)
        fill_with_padding();
    if (strcmp(way, "scattered") == 0 || strcmp(way, "packed") == 0)
        keep_a_tenth(strcmp(way, "scattered") == 0);
    if (strcmp(way, "large") == 0)
        blocks[0] = touch(malloc(BYTES), BYTES);
    if (strcmp(way, "shared") == 0 || strcmp(way, "fork") == 0)
        blocks[1] = touch(mmap(NULL, BYTES, access, MAP_SHARED | MAP_ANONYMOUS, -1, 0), BYTES);
    if (strcmp(way, "fork") == 0)
        share_with_child(blocks[1]);
    if (strcmp(way, "arena") == 0)
        run_in_thread(fill_heap);
    if (strcmp(way, "stack") == 0)
        run_in_thread(fill_stack);
    if (strcmp(way, "partly-touched") == 0)
        blocks[0] = touch(malloc(8 * BYTES), BYTES);
    if (strcmp(way, "untouched-in-heap") == 0) {
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
        for (int i = 0; i < 400; i++)
            blocks[i] = malloc(160 << 10);
        fill_with_padding();
    }
    if (strcmp(way, "mapped") == 0)
        touch(mmap(NULL, 2 * BYTES, access, flags, -1, 0), BYTES);
    if (strcmp(way, "static") == 0)
        touch(static_data, BYTES);
    if (strcmp(way, "raw") == 0)
        touch(map_directly(BYTES), BYTES);
    return 0;
}
