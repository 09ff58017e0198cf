#pragma once

#include "agent/common/probe.h"

#include <signal.h>
#include <string.h>

enum { SYSCALL_BYTES = 2 };

/* Known where `mov $NUMBER, %eax` comes right before the call; otherwise -1. */
static inline long context_call_number(const ucontext_t *context)
{
    enum { MOV_TO_EAX = 0xb8, PREFIX_FOR_R8 = 0x41 };
    const greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP] - SYSCALL_BYTES - 6;
    if (registers[REG_RCX] != registers[REG_RIP] || !probe_is_readable((uintptr_t)code) ||
        code[0] == PREFIX_FOR_R8 || code[1] != MOV_TO_EAX)
        return -1;
    uint32_t number;
    memcpy(&number, code + 2, sizeof number);
    return number;
}

static inline enum wait_kind context_interrupted_wait(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    switch (registers[REG_RAX] == -EINTR ? context_call_number(context) : -1) {
    case SYS_clock_nanosleep:
        return registers[REG_RSI] & TIMER_ABSTIME ? WAIT_REPEATABLE : WAIT_TIMED;
    case SYS_futex:
        return registers[REG_R10] ? WAIT_TIMED : WAIT_REPEATABLE;
    case SYS_nanosleep:
    case SYS_poll:
        return WAIT_TIMED;
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_msgrcv:
    case SYS_msgsnd:
        return WAIT_REPEATABLE;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)registers[REG_R10] < 0 ? WAIT_REPEATABLE : WAIT_FROM_START;
    case SYS_rt_sigtimedwait:
    case SYS_semtimedop:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_accept:
    case SYS_accept4:
        return WAIT_FROM_START;
    default:
        return WAIT_UNKNOWN;
    }
}

static inline void context_set_result(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
}

static inline void context_repeat_call(ucontext_t *context)
{
    context_set_result(context, context_call_number(context));
    context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_BYTES;
}
