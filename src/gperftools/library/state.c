#include "gperftools/library/state.h"

#include "agent/common/fork_wipe.h"
#include "agent/core/process.h"
#include "agent/timer/timer_signal.h"
#include "gperftools/library/settings.h"

#include <errno.h>

enum { LOCK_PATIENCE_NS = 100000000 };

struct state state;
struct inherited inherited;

bool state_lock(void)
{
    agent_ensure_started();
    if (inherited.may_not_call || process.is_sandboxed)
        return false;
    uint32_t pid = (uint32_t)SYSTEM_CALL(SYS_getpid);
    if (!state.pid && fork_wipe_add(&state, sizeof state))
        state.pid = pid;
    if (state.pid != pid)
        return false;
    uint64_t mask = signals_block_all();
    while (atomic_exchange(&state.lock, true))
        futex_wait(&state.lock, true, LOCK_PATIENCE_NS);
    state.signal_mask = mask;
    state.error_number = errno;
    settings_read(); /* another library's constructor may call before this one's has run */
    return true;
}

void state_unlock(void)
{
    uint64_t mask = state.signal_mask;
    errno = state.error_number;
    state.lock = false;
    futex_wake(&state.lock);
    signals_set_mask(mask);
}
