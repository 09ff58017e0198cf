#pragma once

#include "base/timespec.h"

#include <signal.h>
#include <stdbool.h>

/* Up to a 0. */
static inline sigset_t signal_set_of(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        sigaddset(&set, *signals);
    return set;
}

#define SIGNAL_SET(...) signal_set_of((const int[]){__VA_ARGS__, 0})

/* Whether a blocked signal is pending or comes within the time. If so, it is pending no more. */
static inline bool signal_take(int signal, uint64_t nanoseconds)
{
    sigset_t set = SIGNAL_SET(signal);
    struct timespec patience = timespec_of(nanoseconds);
    return signal && sigtimedwait(&set, NULL, &patience) == signal;
}

/* Ends this process by the signal, without a core dump. It returns in process 1 of a namespace,
 * which the kernel protects from its own signals. */
void signal_die_of(int signal);

/* Stops this process by a signal that it blocks, and returns once it is continued. */
void signal_stop_with(int signal);

/* An ignored signal still arrives while it is blocked. */
bool signal_is_ignored(int signal);
