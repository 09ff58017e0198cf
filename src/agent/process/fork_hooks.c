/* The forks that run no fork handlers. A child notices any fork at its next event, but in these two
 * cases that is too late. */
#include "agent/common/trampoline.h"
#include "agent/core/thread.h"
#include "agent/loader/next.h"

/* The child of a signal handler may return into a hook that is writing to its parent's ring. */
EXPORT pid_t _Fork(void)
{
    agent_ensure_started();
    pid_t child = next._Fork();
    if (child == 0) {
        process_after_fork();
        thread_announce();
    }
    return child;
}

/* A child that shares this memory must not be the one to notice: the image would get its pid. */
OBSERVER before_vfork(void)
{
    agent_ensure_started();
    thread_announce();
    return next.vfork;
}

DEFINE_TRAMPOLINE(vfork, globl, before_vfork);
