#pragma once

#include <time.h>

/* The thread's CPU time in milliseconds. Reading it lets the scheduler end a turn between ticks, so
 * on a busy machine a thread that keeps doing so may miss the ticks at which timers fire. With
 * ONCE_PER_TICK it is read only that often. */
static inline long thread_ms(void)
{
    static __thread struct timespec used;
#ifdef ONCE_PER_TICK
    static __thread long last_tick;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != last_tick)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    last_tick = now.tv_nsec;
#else
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
#endif
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}
