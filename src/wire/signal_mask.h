/* Signal masks as the kernel has them, with a bit for each signal. */
#pragma once

#include "wire/system.h"

#include <signal.h>

#define BIT_OF(number) ((uint64_t)1 << ((number)-1))

/* What rt_sigaction takes. */
struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Returns the old one, or 0 if a seccomp filter stands in the way. */
static inline uint64_t signals_change_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

/* Leaves the old mask in place of the new one. */
static inline bool signals_try_block(uint64_t *mask)
{
    return SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, mask, mask, sizeof *mask) == 0;
}

static inline uint64_t signals_block_all(void)
{
    return signals_change_mask(SIG_BLOCK, UINT64_MAX);
}

static inline uint64_t signals_pending(void)
{
    uint64_t pending = 0;
    SYSTEM_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
}

static inline void signals_set_mask(uint64_t mask)
{
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}
