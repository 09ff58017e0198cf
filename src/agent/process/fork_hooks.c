/* The forks that run no fork handlers. A child notices any fork at its next event, but for _Fork
 * and vfork that is too late. The others need hooks only where memory is wiped by hand. */
#include "agent/process/fork_hooks.h"

#include "agent/common/fork_wipe.h"
#include "agent/common/probe.h"
#include "agent/common/trampoline.h"
#include "agent/core/thread.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"

#include <linux/sched.h>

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

typedef int clone_function(int (*run)(void *), void *stack, int flags, void *argument, ...);
static clone_function *libc_clone;

struct child_start {
    int (*run)(void *);
    void *argument;
};

/* `start` lies in the child's copy of the parent's stack. */
static int start_child(void *start)
{
    process_after_fork();
    return ((struct child_start *)start)->run(((struct child_start *)start)->argument);
}

static int clone_hook(int (*run)(void *), void *stack, int flags, void *argument, pid_t *parent_tid,
                      void *tls, pid_t *child_tid)
{
    struct child_start start = {run, argument};
    bool is_fork = run && !(flags & CLONE_VM);
    return libc_clone(is_fork ? start_child : run, stack, flags, is_fork ? &start : argument,
                      parent_tid, tls, child_tid);
}

void fork_hook_clone(void)
{
    libc_clone = loaded_function_address(libc_module, "clone");
    struct redirection hooks[] = {{"clone", clone_hook, libc_clone},
                                  {"__clone", clone_hook, libc_clone}};
    redirect_libc(hooks, COUNT_OF(hooks));
}

static long fork_by_syscall(long number, long a, long b, long c, long d, long e)
{
    long child = libc.syscall(number, a, b, c, d, e);
    if (child == 0)
        process_after_fork();
    return child;
}

/* A child with a stack of its own could not return into a hook. */
static bool is_plain_fork(long number, unsigned long first, unsigned long second)
{
    if (number == SYS_clone3) {
        const struct clone_args *arguments = (const void *)first;
        return probe_is_readable(first) && probe_is_readable((uintptr_t)&arguments->stack) &&
               !(arguments->flags & CLONE_VM) && !arguments->stack;
    }
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone && !(first & CLONE_VM) && !second;
}

void *fork_hook_for_system_call(long number, unsigned long first, unsigned long second)
{
    return fork_wipe_is_by_hand() && !process.is_sandboxed && is_plain_fork(number, first, second)
               ? fork_by_syscall
               : NULL;
}
