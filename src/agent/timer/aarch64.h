#pragma once

#include "agent/common/probe.h"

#include <signal.h>

/* Only restart_syscall needs no first argument, so no call is repeatable. */
static inline enum wait_kind context_interrupted_wait(const ucontext_t *context)
{
    const uint32_t supervisor_call = 0xd4000001;
    const mcontext_t *saved = &context->uc_mcontext;
    const uint32_t *code = (const uint32_t *)saved->pc - 1;
    if ((long)saved->regs[0] != -EINTR || !probe_is_readable((uintptr_t)code) ||
        *code != supervisor_call)
        return WAIT_UNKNOWN;
    uint64_t number = saved->regs[8];
    bool is_timed = number == SYS_nanosleep || (number == SYS_futex && saved->regs[3]) ||
                    (number == SYS_clock_nanosleep && !(saved->regs[1] & TIMER_ABSTIME));
    return is_timed ? WAIT_TIMED : WAIT_UNKNOWN;
}

static inline void context_set_result(ucontext_t *context, long result)
{
    context->uc_mcontext.regs[0] = (uint64_t)result;
}

static inline void context_repeat_call(ucontext_t *context)
{
    (void)context;
}
