/* Stands in for a service: a worker answers made-up requests, and remember_client never forgets.
 * It runs until it is stopped, or for as many requests as its argument says. It also shows the
 * marks, counters and pools of cairn.h, so build it with -Iinclude. */
#define _GNU_SOURCE
#include <cairn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { ARENA_BYTES = 1 << 20, NODES = 100, NODE_BYTES = 48, PAUSE_US = 2000 };

/* Keeps the steps of this small program apart, as separate files would in a larger one. */
#define STEP __attribute__((noinline))

struct arena {
    cairn_pool pool;
    char *memory;
    size_t used;
} arena = {.pool = CAIRN_POOL_INIT("nodes")};

struct client {
    struct client *next;
    char history[1016];
} * clients;

static void *must(void *block)
{
    if (!block)
        abort();
    return block;
}

STEP void load(void)
{
    arena.memory = must(malloc(ARENA_BYTES));
}

STEP void *arena_take(size_t size)
{
    void *block = arena.memory + arena.used;
    arena.used += size;
    cairn_pool_alloc(&arena.pool, block, size);
    return block;
}

STEP void answer(void)
{
    for (int i = 0; i < NODES; i++)
        *(int *)arena_take(NODE_BYTES) = i;
    arena.used = 0;
    cairn_pool_reset(&arena.pool);
}

STEP void remember_client(void)
{
    struct client *client = must(calloc(1, sizeof *client));
    client->next = clients;
    clients = client;
}

static void *serve(void *limit)
{
    pthread_setname_np(pthread_self(), "worker");
    for (long served = 0; !limit || served < strtol(limit, NULL, 10); served++) {
        usleep(PAUSE_US);
        answer();
        remember_client();
        cairn_counter("requests", served + 1);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    cairn_mark("loading");
    load();
    cairn_mark("serving");

    pthread_t worker;
    if (pthread_create(&worker, NULL, serve, argc > 1 ? argv[1] : NULL) != 0)
        return 1;
    pthread_join(worker, NULL);
    free(arena.memory);
    return 0;
}
