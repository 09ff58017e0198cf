/* Stops its recorder and sends more than a ring holds, in the way that its argument names.
 * Meanwhile it is paused and holds blocks; it resumes and frees them before the recorder goes on.
 */
#include "recorder.h"

#include <cairn.h>

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noipa)) static void

enum { BLOCKS = 50, FLOOD = 100000 };

static void *held[BLOCKS];
static cairn_pool pool = CAIRN_POOL_INIT("flood");

SITE holding_site(void)
{
    for (int i = 0; i < BLOCKS; i++)
        held[i] = malloc(100000);
}

SITE burn(long microseconds)
{
    for (clock_t end = clock() + microseconds; clock() < end;)
        for (volatile int i = 0; i < 10000; i++)
            ;
}

SITE afterwards(void)
{
    burn(100000);
    held[0] = malloc(100000);
}

static void send_counters(void)
{
    for (int i = 0; i < FLOOD; i++)
        cairn_counter("count", i);
}

static void send_pool_frees(void)
{
    for (int i = 0; i < FLOOD; i++)
        cairn_pool_free(&pool, held);
}

static void send_mappings(void)
{
    for (int i = 0; i < FLOOD / 4; i++)
        munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

SITE burn_at_depth(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        burn_at_depth(depth - 1);
    else
        burn(12000);
    __asm__ volatile("");
}

static void send_deep_samples(void)
{
    for (int i = 0; i < 25; i++) {
        burn_at_depth(15000);
        burn_at_depth(0);
    }
}

static void *_Atomic handed;
static sem_t is_handed, is_freed;

static void *free_what_is_handed(void *unused)
{
    send_counters();
    for (;;) {
        sem_post(&is_freed);
        sem_wait(&is_handed);
        free(handed);
    }
    return unused;
}

/* The ring that fills up is not that of the thread that allocates. */
SITE hand_over(void)
{
    pthread_t consumer;
    cairn_resume();
    sem_init(&is_handed, 0, 0);
    sem_init(&is_freed, 0, 0);
    pthread_create(&consumer, NULL, free_what_is_handed, NULL);
    for (int i = 0; sem_wait(&is_freed) == 0 && i < FLOOD / 20; i++) {
        handed = malloc(50000);
        sem_post(&is_handed);
    }
    cairn_pause();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*send)(void);
    } floods[] = {{"counters", send_counters},
                  {"pools", send_pool_frees},
                  {"mappings", send_mappings},
                  {"handed", hand_over},
                  {"samples", send_deep_samples}};
    holding_site();
    cairn_pool_alloc(&pool, held, 8);
    cairn_pause();
    stop_recorder();
    for (size_t i = 0; argc > 1 && i < sizeof floods / sizeof *floods; i++)
        if (strcmp(argv[1], floods[i].name) == 0)
            floods[i].send();
    cairn_resume();
    for (int i = 0; i < BLOCKS; i++)
        free(held[i]);
    kill(recorder_pid(), SIGCONT);
    cairn_snapshot(NULL); /* waits until the ring has been read */
    afterwards();
}
