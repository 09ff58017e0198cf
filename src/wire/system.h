/* System calls made directly. They leave errno alone, are not cancellation points, and cannot be
 * replaced by the program or a sanitizer. A failure is the negated error number. */
#pragma once

#include "wire/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

enum { SYSTEM_CALL_NUMBERS = 512 };

/* A bit for each call that a seccomp filter could punish. See wire/call_probe.h. */
extern __attribute__((
    visibility("hidden"))) _Atomic uint64_t forbidden_calls[SYSTEM_CALL_NUMBERS / 64];

static inline bool system_call_is_forbidden(long number)
{
    return atomic_load_explicit(&forbidden_calls[number / 64], memory_order_relaxed) >>
               number % 64 &
           1;
}

/* A forbidden call is not made, and fails as if the filter had refused it. */
static inline long guarded_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    return system_call_is_forbidden(number) ? -EPERM : system_call(number, a, b, c, d, e, f);
}

#define SYSTEM_CALL_(number, a, b, c, d, e, f, ...) \
    guarded_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSTEM_CALL(...) SYSTEM_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Returns when woken or interrupted, after the time, or at once if the word is not `expected`. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t nanoseconds)
{
    struct timespec timeout = timespec_of(nanoseconds);
    SYSTEM_CALL(SYS_futex, word, FUTEX_WAIT, expected, &timeout);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
    SYSTEM_CALL(SYS_futex, word, FUTEX_WAKE, 1);
}
