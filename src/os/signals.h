#pragma once

#include "base/timespec.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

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

/* A signalfd for all signals, which never blocks; or -1. */
int signals_open(void);

/* The next signal from such a file, leaving out those about children. False if there is none. */
bool signal_read(int signals, struct signalfd_siginfo *info);

/* With its value, if it was queued. */
void signal_send_as_received(pid_t receiver, const struct signalfd_siginfo *info);

/* Raises the signal with its default action, even if it was blocked. */
void signal_raise_by_default(int signal);

/* Ends this process by the signal, without a core dump. It returns in process 1 of a namespace,
 * which the kernel protects from its own signals. */
void signal_die_of(int signal);

/* Stops this process by a signal that it blocks, and returns once it is continued. */
void signal_stop_with(int signal);

/* An ignored signal still arrives while it is blocked. */
bool signal_is_ignored(int signal);
