#include "record/attach/borrow.h"

#if defined(__x86_64__)

#include "os/remote_memory.h"
#include "os/time.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { LOOK_NS = 10000 };

/* With this option a stop at a system call has no real signal, which the holder's death would
 * deliver. */
enum { CALL_STOP = SIGTRAP | 0x80 };

static bool await_stop(pid_t tid, uint64_t deadline_ns, siginfo_t *cause)
{
    while (thread_trace(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)cause)) {
        if (monotonic_ns() >= deadline_ns)
            return false;
        sleep_for(LOOK_NS);
    }
    return true;
}

static bool is_agent_path(pid_t tid, uint64_t address)
{
    char start[sizeof ATTACH_PATH_START - 1];
    return remote_read(tid, address, start, sizeof start) &&
           memcmp(start, ATTACH_PATH_START, sizeof start) == 0;
}

/* The loader closes the descriptor, so the borrowed code is made to forget it first. */
static void hand_over(const struct borrowed_thread *borrowed, struct user_regs_struct registers)
{
    pid_t tid = borrowed->id.tid;
    int file, none = -1;
    if (!remote_read(tid, borrowed->file_address, &file, sizeof file) ||
        !remote_write(tid, borrowed->file_address, &none, sizeof none))
        return;
    registers.rax = (uint64_t)file;
    thread_trace(PTRACE_SETREGS, tid, 0, (uintptr_t)&registers);
}

void borrow_supply_open(const struct borrowed_thread *borrowed, uint64_t deadline_ns)
{
    pid_t tid = borrowed->id.tid;
    struct user_regs_struct registers;
    siginfo_t cause;
    if (thread_trace(PTRACE_SETOPTIONS, tid, 0, PTRACE_O_TRACESYSGOOD))
        return;
    for (int signal = 0; !thread_trace(PTRACE_SYSCALL, tid, 0, (uint64_t)signal) &&
                         await_stop(tid, deadline_ns, &cause);) {
        if (cause.si_code >> 8 == PTRACE_EVENT_STOP) /* its process is being stopped */
            return;
        signal = cause.si_code == CALL_STOP ? 0 : cause.si_signo;
        if (signal)
            continue;
        if (thread_trace(PTRACE_GETREGS, tid, 0, (uintptr_t)&registers) ||
            registers.orig_rax == SYS_ppoll) /* the call is over */
            return;
        long result = (long)registers.rax;
        if (registers.orig_rax != SYS_openat || result == -ENOSYS || /* as on the way in */
            !is_agent_path(tid, registers.rsi))
            continue;
        if (result == -ENOENT || result == -ENOTDIR)
            hand_over(borrowed, registers);
        return;
    }
}

#else

void borrow_supply_open(__attribute__((unused)) const struct borrowed_thread *borrowed,
                        __attribute__((unused)) uint64_t deadline_ns)
{
}

#endif
