#include "dropin/state.h"

#include "agent/process.h"
#include "agent/timer_signal.h"
#include "dropin/settings.h"

#include <errno.h>
#include <sys/mman.h>

enum { LOCK_PATIENCE_NS = 100000000 };

struct state state;
struct legacy legacy;

bool turn_begin(struct turn *turn)
{
    agent_ensure_started();
    if (legacy.may_not_call || process.is_confined)
        return false;
    uint32_t pid = (uint32_t)SYSTEM_CALL(SYS_getpid);
    if (!state.pid && SYSTEM_CALL(SYS_madvise, &state, sizeof state, MADV_WIPEONFORK) == 0)
        state.pid = pid;
    if (state.pid != pid)
        return false;
    *turn = (struct turn){signals_block_all(), errno};
    while (atomic_exchange(&state.lock, true))
        futex_wait(&state.lock, true, LOCK_PATIENCE_NS);
    settings_read(); /* another library's constructor may call before this one's has run */
    return true;
}

void turn_end(const struct turn *turn)
{
    state.lock = false;
    futex_wake(&state.lock);
    errno = turn->error_number;
    signals_set_mask(turn->mask);
}
