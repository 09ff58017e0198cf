/* Uses cairn.h in the way that its first argument names. It is also compiled as C++. */
#include <cairn.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static void *volatile sink;

static KEEP void *take(size_t size)
{
    return sink = malloc(size);
}

static KEEP void load(void)
{
    take(1000);
    take(2000);
    sink = NULL;
}

static KEEP void serve(void)
{
    free(take(50000));
    take(700);
    sink = NULL;
}

static void use_marks(void)
{
    cairn_mark("start");
    load();
    cairn_counter("entries", 2);
    cairn_mark("loaded");
    serve();
    cairn_counter("entries", -5);
    cairn_mark("served");
}

static void flood(void)
{
    char name[32];
    for (int i = 0; i < 20000; i++) {
        cairn_mark(i == 7777 ? "rare" : "request");
        snprintf(name, sizeof name, "counter %d", i % 100);
        cairn_counter(name, i);
        free(take(10));
    }
}

static void use_snapshots(void)
{
    load();
    int written = cairn_snapshot("../after load");
    serve();
    written += cairn_snapshot(NULL);
    written += cairn_snapshot(NULL);
    printf("%d\n", written);
}

static KEEP void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (volatile int i = 0; i < 100000; i = i + 1)
            ;
}

static KEEP void *allocate_in_loop(void)
{
    for (int i = 0; i < 100; i++)
        free(take(8));
    return take(64);
}

static KEEP void *unwanted(void)
{
    burn();
    return sink = allocate_in_loop();
}

static void use_pauses(void)
{
    void *before = take(4000), *during = NULL;
    cairn_resume();
    for (volatile int round = 0; round < 3; round = round + 1) {
        if (round == 1) {
            cairn_pause();
            cairn_pause();
            cairn_resume();
            during = unwanted();
            free(before);
        }
        free(allocate_in_loop());
        cairn_resume();
    }
    free(during);
    burn();
}

struct arena {
    cairn_pool pool;
    char *memory;
    size_t used;
};

static KEEP void *carve(struct arena *arena, size_t size)
{
    char *block = arena->memory + arena->used;
    arena->used += size;
    cairn_pool_alloc(&arena->pool, block, size);
    return block;
}

static KEEP void *parse(void *unused)
{
    struct arena arena = {CAIRN_POOL_INIT("nodes"), (char *)take(100000), 0};
    for (int i = 0; i < 1000; i++)
        carve(&arena, 48);
    struct arena moved = arena;
    cairn_pool_reset(&moved.pool);
    free(arena.memory);
    return unused;
}

static void use_pools(void)
{
    struct arena strings = {CAIRN_POOL_INIT("strings"), (char *)take(10000), 0};
    struct arena kept = {CAIRN_POOL_INIT("nodes"), (char *)take(10000), 0};
    void *first = carve(&strings, 300);
    carve(&strings, 200);
    cairn_pool_free(&strings.pool, first);
    carve(&kept, 5);
    pthread_t thread;
    pthread_create(&thread, NULL, parse, NULL);
    pthread_join(thread, NULL);
    parse(NULL);
    if (!fork()) {
        carve(&strings, 1);
        cairn_pool_reset(&strings.pool);
        _exit(0);
    }
    wait(NULL);
}

static void misuse_pools(void)
{
    char name[16];
    for (int i = 0; i < 40; i++) {
        snprintf(name, sizeof name, "pool %d", i);
        cairn_pool pool = CAIRN_POOL_INIT(i ? name : NULL);
        cairn_pool_alloc(&pool, name, 10);
        cairn_pool_alloc(&pool, name + 1, (size_t)-1);
        cairn_pool_free(&pool, name + 2);
        cairn_pool_alloc(NULL, name, 10);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } uses[] = {{"marks", use_marks},   {"flood", flood},     {"snapshots", use_snapshots},
                {"pauses", use_pauses}, {"pools", use_pools}, {"misuse", misuse_pools}};
    char path[64];
    errno = EDOM;
    int is_recording = cairn_is_recording();
    if (errno != EDOM || !confstr(_CS_PATH, path, sizeof path))
        return 2;
    for (size_t i = 0; argc > 1 && i < sizeof uses / sizeof *uses; i++)
        if (strcmp(argv[1], uses[i].name) == 0)
            uses[i].run();
    return argc > 1 ? 0 : 10 + is_recording;
}
