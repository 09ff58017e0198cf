/* A thread that does something at intervals. It skips the ticks that it is half an interval late
 * for. */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct ticker {
    uint64_t interval_ns;
    void (*tick)(void *context);
    void *context;
    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */
};

/* With an interval of 0 it does nothing. */
void ticker_start(struct ticker *ticker, const char *name, uint64_t interval_ns,
                  void (*tick)(void *context), void *context);

/* Waits for a tick that is under way. A zeroed ticker may be stopped too. */
void ticker_stop(struct ticker *ticker);
