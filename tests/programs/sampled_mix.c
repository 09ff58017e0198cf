/* Allocates in known amounts through many entry points, for a sampled heap to estimate.
 * With "burst" it stops its recorder instead, and allocates more than a ring holds. With "forks"
 * it starts many children that each allocate a little. */
#include "recorder.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void

enum { COUNT = 40000 };

static void *volatile sink;
static void *held[COUNT];

SITE temporary_site(void)
{
    for (int i = 0; i < COUNT; i++)
        free(sink = malloc(100));
}

SITE mixed_site(void)
{
    for (int i = 0; i < COUNT; i++)
        free(sink = calloc(1, i % 1000 ? 10 : 30000));
}

SITE leaking_site(void)
{
    for (int i = 0; i < COUNT; i++)
        sink = aligned_alloc(64, 64);
}

SITE empty_site(void)
{
    for (int i = 0; i < 20 * COUNT; i++)
        free(sink = malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
}

SITE holding_site(void)
{
    for (int i = 0; i < COUNT; i++)
        held[i] = malloc(50);
}

SITE growing_site(void)
{
    for (int i = 0; i < COUNT; i++) {
        volatile size_t too_much = (size_t)1 << 62;
        if (realloc(held[i], too_much))
            abort();
        held[i] = reallocarray(held[i], 2, 60);
    }
}

static void *free_held(void *unused)
{
    for (int i = 0; i < COUNT; i++)
        free(held[i]);
    return unused;
}

static void burst(void)
{
    sink = malloc(1 << 20);
    stop_recorder();
    for (int i = 0; i < 5 * COUNT; i++)
        free(sink = malloc(50000));
    kill(recorder_pid(), SIGCONT);
    puts("done");
}

SITE child_site(void)
{
    for (int i = 0; i < 20; i++)
        free(sink = malloc(1000));
}

static void fork_children(void)
{
    free(sink = malloc(1));
    for (int i = 0; i < 400; i++) {
        if (!fork()) {
            child_site();
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "burst") == 0) {
        burst();
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "forks") == 0) {
        fork_children();
        return 0;
    }
    temporary_site();
    mixed_site();
    leaking_site();
    empty_site();
    holding_site();
    growing_site();
    if (!fork()) {
        free_held(NULL);
        _exit(0);
    }
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, free_held, NULL);
    pthread_join(thread, NULL);
}
