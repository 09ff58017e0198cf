/* Makes 32 MiB resident in the way that its argument names, and exits with it still there. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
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

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (strcmp(way, "heap") == 0 || strcmp(way, "holes") == 0)
        fill_heap(NULL);
    for (int i = 0; strcmp(way, "holes") == 0 && i < BLOCKS; i++)
        if (i % 64)
            free(blocks[i]);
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
        for (int i = 400; i < BLOCKS; i++)
            blocks[i] = touch(malloc(BLOCK), BLOCK);
        for (int i = 400; i < BLOCKS - 1; i++)
            free(blocks[i]);
    }
    if (strcmp(way, "mapped") == 0)
        touch(mmap(NULL, 2 * BYTES, access, flags, -1, 0), BYTES);
    if (strcmp(way, "static") == 0)
        touch(static_data, BYTES);
    if (strcmp(way, "raw") == 0)
        touch((void *)syscall(SYS_mmap, NULL, BYTES, access, flags, -1, 0), BYTES);
    return 0;
}
