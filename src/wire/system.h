/* System calls made directly. They leave errno alone, are not cancellation points, and cannot be
 * replaced by the program or a sanitizer. A failure is the negated error number. */
#pragma once

#include "wire/clock.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define SYSTEM_CALL_(number, a, b, c, d, e, f, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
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
