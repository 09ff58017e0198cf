// build:
// expect: allocs=200 bytes=9600 leaked=0 via=main
// Runs its own SIGPROF handler from setitimer, and expects silence once the timer is off.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noipa))

static volatile sig_atomic_t ticks;

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static void on_tick(int signo)
{
    (void)signo;
    ticks++;
}

static long elapsed_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The timer counts only the kernel's ticks that find the program running. Reading a CPU clock would
// let a busy machine end each time slice between two ticks.
static void burn(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

int main(void)
{
    struct sigaction old_action;
    struct itimerval every_10ms = {{0, 10000}, {0, 10000}}, off = {0}, old_timer;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART},
              &old_action);
    long start_ms = elapsed_ms();
    setitimer(ITIMER_PROF, &every_10ms, &old_timer);
    printf("SIGPROF was unused: %d\n",
           old_action.sa_handler == SIG_DFL && !old_timer.it_interval.tv_usec);

    int ticks_while_on = 0;
    long most_ticks = 0;
    for (int i = 0; i < 200; i++) {
        if (i == 150) {
            while (ticks < 5 && elapsed_ms() - start_ms < 60000)
                burn();
            setitimer(ITIMER_PROF, &off, NULL);
            most_ticks = (elapsed_ms() - start_ms) / 10 + 1;
            ticks_while_on = ticks;
        }
        free(marked_site(48));
        burn();
    }
    printf("plausible tick count: %d\n", ticks_while_on >= 5 && ticks_while_on <= most_ticks);
    printf("ticks after stopping: %d\n", ticks - ticks_while_on);
}
