// build:
// expect: allocs=20 bytes=2000 leaked=2000 via=on_expiry
// A SIGEV_THREAD timer, whose threads glibc starts without going through pthread_create's symbol.
#define _GNU_SOURCE
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static sem_t expired;

NOINLINE static void on_expiry(union sigval unused)
{
    (void)unused;
    marked_site(100);
    sem_post(&expired);
}

int main(void)
{
    sem_init(&expired, 0, 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_expiry};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return 1;
    for (int i = 0; i < 20; i++) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
        sem_wait(&expired);
    }
    puts("done");
}
