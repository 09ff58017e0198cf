/* Usage: gaps [LIBRARY...]
 * Loads the libraries and then spins on its only thread. At each SIGUSR1 it prints the longest time
 * since the last, in nanoseconds, for which that thread was kept from its own work. Time that it
 * spent waiting for a CPU is left out. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NOTABLE_NS = 20000 };

static volatile sig_atomic_t is_asked = 1;

static void ask(int signal)
{
    is_asked = signal;
}

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Since the last call. */
static long long take_waiting_ns(void)
{
    static long long total;
    long long before = total;
    FILE *counts = fopen("/proc/self/schedstat", "r");
    if (!counts || fscanf(counts, "%*s %lld", &total) != 1) // NOLINT(cert-err34-c)
        exit(1);
    fclose(counts);
    return total - before;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!dlopen(argv[i], RTLD_NOW)) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }
    signal(SIGUSR1, ask);
    for (long long longest = 0, before = now_ns();;) {
        for (volatile int i = 0; i < 1000; i++)
            ;
        long long now = now_ns(), gap = now - before;
        if (gap > NOTABLE_NS) {
            gap -= take_waiting_ns();
            longest = gap > longest ? gap : longest;
        }
        before = now;
        if (is_asked) {
            is_asked = 0;
            dprintf(1, "%lld\n", longest);
            longest = 0;
            before = now_ns();
        }
    }
}
