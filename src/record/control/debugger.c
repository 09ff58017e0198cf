#include "record/control/debugger.h"

#include "os/hold.h"
#include "record/common/clock.h"
#include "record/wall/thread_state.h"

uint64_t debugger_look(struct debugger_watch *watch)
{
    uint64_t now = monotonic_ns(), before = watch->stopped_at_ns;
    if (now - before < DEBUGGER_LOOK_MS * UINT64_C(1000000))
        return 0;
    struct thread_status status;
    bool is_held = thread_read_status((struct thread_id){watch->pid, watch->pid}, &status) &&
                   status.state == 't' && !thread_is_held_here(watch->pid);
    watch->stopped_at_ns = is_held ? now : 0;
    return before && watch->stopped_at_ns ? now - before : 0;
}
