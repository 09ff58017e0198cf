#include "os/time.h"

uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

uint64_t thread_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

int milliseconds_until(uint64_t deadline_ns)
{
    uint64_t now = monotonic_ns(), left = deadline_ns > now ? (deadline_ns - now) / 1000000 + 1 : 0;
    return deadline_ns ? (int)(left < INT32_MAX ? left : INT32_MAX) : -1;
}

void sleep_for(uint64_t nanoseconds)
{
    struct timespec time = timespec_of(nanoseconds);
    nanosleep(&time, NULL);
}
