/* Learns which system calls an inherited seccomp filter would kill for, by trying them in a
 * throw-away child. SYSTEM_CALL then leaves those out. */
#pragma once

#include "wire/system.h"

/* What a process knows of its filters, and hands down to the programs that it starts. */
struct known_filters {
    uint64_t count;       /* of those that have been probed or read */
    uint64_t fatal_calls; /* a bit for each call that the probe tries */
};

extern __attribute__((visibility("hidden"))) struct known_filters known_filters;

/* Forbids the calls that are known to be fatal. Then probes, if the calling thread has more filters
 * than are known. Without those it makes only calls that the dynamic loader makes too. */
void call_probe_run(struct known_filters inherited);

/* For a program that may never start a process, so that its filter may kill for that too. This
 * probes only if the parent has as many filters, and so has forked under them. Otherwise it forbids
 * this image all that it would have tried, but for what the dynamic loader calls. */
void call_probe_run_if_safe(struct known_filters inherited);

/* If it is one that the probe tries, that is handed down too. */
void call_probe_forbid(long number);

/* As call_probe_run with nothing inherited, the first time. That must be before any thread of the
 * caller's could ask too. */
void call_probe_run_once(void);

/* For the recorder, in front of an unusual call through libc. If false, it sets errno. */
static inline bool system_call_is_allowed(long number)
{
    call_probe_run_once();
    if (!system_call_is_forbidden(number))
        return true;
    errno = EPERM;
    return false;
}

/* prctl with one argument, for what the recorder can do without. */
static inline void process_control(int option, uintptr_t argument)
{
    if (system_call_is_allowed(SYS_prctl))
        system_call(SYS_prctl, option, (long)argument, 0, 0, 0, 0);
}

#define SYSCALL_IF_ALLOWED(number, ...) \
    (system_call_is_allowed(number) ? syscall(number, __VA_ARGS__) : -1)
