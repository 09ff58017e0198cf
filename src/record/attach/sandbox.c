#include "record/attach/sandbox.h"

#include "base/memory.h"
#include "wire/seccomp/rules.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define REMEDY "; allow it, or start the program with 'cairn record PROGRAM'"

/* Those of the borrowed thread's own code, of dlopen, and of the agent's entry point. */
static const struct call_list joining_calls =
    CALL_LIST(SYS_rt_sigaction, SYS_ppoll, SYS_sendto, SYS_restart_syscall, SYS_fstat, SYS_brk,
              SYS_getrandom, SYS_mremap, SYS_munlock);

/* Before Linux 5.9, 1 for any number. */
static uint64_t count_filters(pid_t tid)
{
    uint64_t count = 0;
    if (!procfs_status_number(tid, "Seccomp_filters", 10, &count))
        procfs_status_number(tid, "Seccomp", 10, &count);
    return count;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid && pid != ancestor)
        pid = procfs_parent(pid);
    return pid;
}

/* As when both run in one container: a common ancestor had them all, or whoever made its first
 * processes gave them to each. */
static bool has_our_filters(pid_t pid, uint64_t count)
{
    if (count != count_filters(getpid()))
        return false;
    pid_t first = pid, parent;
    while ((parent = procfs_parent(first)) && count_filters(parent) == count)
        first = parent;
    return descends_from(getpid(), first) || (!parent && count_filters(1) == count);
}

/* The number of a call that could kill, or -1. Without a filter, that goes by our own probe. */
static long find_fatal_call(const struct sock_fprog *filter, bool uses_timers)
{
    enum { WITHOUT_TIMERS = 3 };
    const struct call_list lists[] = {agent_calls.usual, joining_calls, agent_calls.attaching,
                                      agent_calls.timers, agent_calls.late_timers};
    for (size_t i = 0; i < (uses_timers ? COUNT_OF(lists) : WITHOUT_TIMERS); i++) {
        size_t index = filter ? seccomp_find_threatened(filter, lists[i], true) : 0;
        while (!filter && index < lists[i].count && system_call_is_allowed(lists[i].numbers[index]))
            index++;
        if (index < lists[i].count)
            return lists[i].numbers[index];
    }
    return -1;
}

/* False if they cannot be read. */
static bool read_filters(pid_t tid, bool uses_timers, long *fatal_call)
{
    struct sock_filter steps[BPF_MAXINSNS];
    *fatal_call = -1;
    for (uint64_t index = 0; *fatal_call < 0; index++) {
        long length = thread_trace(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)steps);
        if (length < 0)
            return index && errno == ENOENT;
        *fatal_call =
            find_fatal_call(&(struct sock_fprog){(unsigned short)length, steps}, uses_timers);
    }
    return true;
}

bool sandbox_check(const struct held_thread *thread, bool uses_timers, struct known_filters *known,
                   struct error *error)
{
    pid_t pid = thread->id.pid, tid = thread->id.tid;
    uint64_t mode = SECCOMP_MODE_DISABLED;
    procfs_status_number(tid, "Seccomp", 10, &mode);
    *known = (struct known_filters){0};
    if (mode == SECCOMP_MODE_DISABLED)
        return true;
    if (mode == SECCOMP_MODE_STRICT)
        return FAIL(error,
                    "process %d is in seccomp's strict mode, which would kill it for loading "
                    "a library; plain -p records its time and RSS",
                    pid);
    known->count = count_filters(tid);
    long fatal_call;
    if (!read_filters(tid, uses_timers, &fatal_call)) {
        if (!has_our_filters(pid, known->count))
            return FAIL(error,
                        "process %d has a seccomp filter that could kill it for loading "
                        "Cairn's library, and only root can read it; run cairn as root, on "
                        "the host",
                        pid);
        fatal_call = find_fatal_call(NULL, uses_timers);
    }
    return fatal_call < 0 ||
           FAIL(error,
                "the seccomp filter of process %d could kill it for system call %ld, which "
                "Cairn's library needs" REMEDY,
                pid, fatal_call);
}

bool sandbox_is_uniform(pid_t pid, struct error *error)
{
    number_list tids = procfs_threads(pid);
    uint64_t least = UINT64_MAX, most = 0;
    VEC_EACH (tid, tids) {
        struct thread_status status;
        uint64_t count = count_filters(*tid);
        if (!thread_read_status((struct thread_id){pid, *tid}, &status) || status.is_exiting)
            continue;
        least = count < least ? count : least;
        most = count > most ? count : most;
    }
    VEC_FREE(tids);
    return least >= most ||
           FAIL(error,
                "some threads of process %d have seccomp filters of their own, which could "
                "kill it for the calls of Cairn's library; start the program with 'cairn "
                "record PROGRAM'",
                pid);
}
