#include "agent/common/handled_signals.h"

#include "wire/signal_mask.h"

static _Atomic uint64_t without_handler = BIT_OF(SIGCHLD) | BIT_OF(SIGWINCH);

uint64_t handled_signals_mask(void)
{
    for (uint64_t left = without_handler; left; left &= left - 1) {
        int number = __builtin_ctzll(left) + 1;
        struct kernel_action action = {0};
        if (SYSTEM_CALL(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) != 0 ||
            (action.handler != SIG_DFL && action.handler != SIG_IGN))
            without_handler &= ~BIT_OF(number);
    }
    return ~without_handler;
}
