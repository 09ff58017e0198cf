#include "os/hold.h"

#include "base/memory.h"
#include "os/seized.h"
#include "os/time.h"
#include "wire/call_probe.h"

#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SLEEPER_PATIENCE_NS = 200000000 };
#define RUNNER_PATIENCE_NS 10000000000u
enum { MOST_VECTOR_BYTES = 16384 };

long thread_trace(int request, pid_t tid, uint64_t address, uint64_t data)
{
    return SYSCALL_IF_ALLOWED(SYS_ptrace, request, tid, address, data);
}

bool call_ends_at_a_stop(long call)
{
    static const long calls[] = {
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
        SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,   SYS_semtimedop,
        SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4, SYS_connect,
        SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg, SYS_recvmmsg,
        SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg, SYS_sendmmsg,
        SYS_sendfile,     SYS_splice,
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

bool thread_is_in_transfer(struct thread_id id)
{
    struct thread_call call;
    if (!thread_read_call(id, &call))
        return false;
    switch (call.number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_pwritev2:
        return true;
    case SYS_recvfrom:
        return call.arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call.arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}

bool thread_should_not_be_held(struct thread_id id)
{
    struct thread_status status;
    return thread_read_status(id, &status) && status.state != 'T' &&
           (status.state == 'D' || thread_is_in_transfer(id));
}

bool thread_attracts_signals(struct thread_id id)
{
    char children[16];
    return id.tid == id.pid || thread_read_file(id, "children", children, sizeof children);
}

static size_t read_register_set(pid_t tid, int set, void *bytes, size_t size)
{
    struct iovec place = {bytes, size};
    return thread_trace(PTRACE_GETREGSET, tid, set, (uintptr_t)&place) ? 0 : place.iov_len;
}

#if defined(__x86_64__)

/* The kernel's own codes for a call that is made again: always, or unless a handler runs first. */
enum { ERESTARTNOINTR = 513, ERESTARTNOHAND };
enum { VECTOR_REGISTER_SET = NT_X86_XSTATE };

static void note_call(__attribute__((unused)) struct seized *seized)
{
}

/* /dev/zero, /dev/full, /dev/random or /dev/urandom. */
static bool is_endless_device(pid_t tid, int file)
{
    enum { MEMORY_DEVICES = 1, ENDLESS_MINORS = 1 << 5 | 1 << 7 | 1 << 8 | 1 << 9 };
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, file);
    /* A network's file system could keep the thread held while it looks for the status. */
    char target[sizeof "/dev/" - 1];
    return readlink(path, target, sizeof target) == sizeof target &&
           memcmp(target, "/dev/", sizeof target) == 0 && stat(path, &status) == 0 &&
           S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES &&
           minor(status.st_rdev) < 16 && ENDLESS_MINORS >> minor(status.st_rdev) & 1;
}

/* A stop cuts these short although they never wait, and nothing is lost if they start over. */
static bool is_short_endless_read(pid_t tid, const struct user_regs_struct *registers)
{
    long call = (long)registers->orig_rax;
    if ((long)registers->rax <= 0)
        return false;
    if (call == SYS_getrandom)
        return registers->rax < registers->rsi;
    return (call == SYS_read || call == SYS_pread64) && registers->rax < registers->rdx &&
           is_endless_device(tid, (int)registers->rdi);
}

static bool undo_interruption(const struct seized *seized, struct user_regs_struct *registers)
{
    if ((long)registers->rax == -EINTR && call_ends_at_a_stop((long)registers->orig_rax))
        registers->rax = (uint64_t)-ERESTARTNOHAND;
    else if (is_short_endless_read(seized->id.tid, registers))
        registers->rax = (uint64_t)-ERESTARTNOINTR;
    else
        return false;
    return true;
}

static uint64_t thread_pointer_of(const struct held_thread *thread)
{
    return thread->registers.fs_base;
}

#else

enum { VECTOR_REGISTER_SET = NT_PRFPREG };

/* The result takes the first argument's place, and a tracer cannot get that back. */
static void note_call(struct seized *seized)
{
    if (!thread_read_call(seized->id, &seized->call))
        seized->call.number = -1;
}

static bool undo_interruption(const struct seized *seized, struct user_regs_struct *registers)
{
    const struct thread_call *call = &seized->call;
    if ((long)registers->regs[0] != -EINTR || !call_ends_at_a_stop(call->number) ||
        registers->pc != call->pc || registers->sp != call->sp ||
        (long)registers->regs[8] != call->number)
        return false;
    registers->regs[0] = call->arguments[0];
    registers->pc -= 4;
    return true;
}

static uint64_t thread_pointer_of(const struct held_thread *thread)
{
    uint64_t pointer = 0;
    read_register_set(thread->id.tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

#endif

static bool has_ended(struct thread_id id)
{
    struct thread_status status;
    return !thread_read_status(id, &status) || status.is_exiting;
}

enum hold_result thread_seize(struct seized *seized)
{
    note_call(seized);
    seized->time_ns = monotonic_ns();
    if (thread_trace(PTRACE_SEIZE, seized->id.tid, 0, 0))
        return has_ended(seized->id) ? HOLD_GONE : HOLD_REFUSED;
    thread_trace(PTRACE_INTERRUPT, seized->id.tid, 0, 0);
    return HOLD_DONE;
}

static bool read_registers(const struct seized *seized, struct held_thread *thread)
{
    pid_t tid = seized->id.tid;
    struct iovec general = {&thread->registers, sizeof thread->registers};
    if (!read_register_set(tid, NT_PRSTATUS, general.iov_base, general.iov_len))
        return false;
    if (!thread->is_stopped && undo_interruption(seized, &thread->registers))
        thread_trace(PTRACE_SETREGSET, tid, NT_PRSTATUS, (uintptr_t)&general);
    thread->thread_pointer = thread_pointer_of(thread);
    char vectors[MOST_VECTOR_BYTES];
    size_t size = read_register_set(tid, VECTOR_REGISTER_SET, vectors, sizeof vectors);
    thread->vector_bytes = size ? size : read_register_set(tid, NT_PRFPREG, vectors, 512);
    thread->vector_registers = memcpy(xmalloc(thread->vector_bytes), vectors, thread->vector_bytes);
    return true;
}

/* This never uses `wait`. That would take a signal's number from the kernel, which then drops the
 * signal if the holder dies, and another thread of the holder's may be waiting for its child. */
enum hold_result seized_look_for_stop(const struct seized *seized, struct held_thread *thread)
{
    siginfo_t cause;
    pid_t tid = seized->id.tid;
    if (thread_trace(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&cause))
        return has_ended(seized->id) ? HOLD_GONE : HOLD_LATE;
    if (cause.si_code >> 8 != PTRACE_EVENT_STOP) { /* a signal came first */
        thread_trace(PTRACE_INTERRUPT, tid, 0, 0);
        thread_trace(PTRACE_CONT, tid, 0, (uint64_t)cause.si_signo);
        return HOLD_LATE;
    }
    *thread = (struct held_thread){seized->id, .is_stopped = cause.si_signo != SIGTRAP};
    return read_registers(seized, thread) ? HOLD_DONE : HOLD_GONE;
}

/* One that only waits for a CPU may have been woken from a call, which would then fail. */
bool seized_is_overdue(const struct seized *seized)
{
    uint64_t waited_ns = monotonic_ns() - seized->time_ns;
    struct thread_status status;
    return waited_ns > RUNNER_PATIENCE_NS ||
           (waited_ns > SLEEPER_PATIENCE_NS && thread_read_status(seized->id, &status) &&
            status.state == 'D');
}

enum hold_result thread_hold(struct thread_id id, struct held_thread *thread)
{
    struct seized seized = {.id = id};
    enum hold_result result = thread_seize(&seized);
    if (result != HOLD_DONE)
        return result;
    while ((result = seized_look_for_stop(&seized, thread)) == HOLD_LATE &&
           !seized_is_overdue(&seized))
        sleep_for(SEIZED_LOOK_NS);
    return result;
}

void thread_release(struct held_thread *thread)
{
    thread_trace(PTRACE_DETACH, thread->id.tid, 0, 0);
    free(thread->vector_registers);
    thread->vector_registers = NULL;
}

bool thread_is_held_here(pid_t tid)
{
    uint64_t tracer = 0;
    return procfs_status_number(tid, "TracerPid", 10, &tracer) && tracer &&
           tgkill(getpid(), (pid_t)tracer, 0) == 0;
}

bool hold_explain_refusal(pid_t pid, struct error *error)
{
    number_list tids = procfs_threads(pid);
    uint64_t tracer = 0, own_filter = 0;
    VEC_EACH (tid, tids)
        if (!tracer)
            procfs_status_number(*tid, "TracerPid", 10, &tracer);
    VEC_FREE(tids);
    char name[16] = "?", scope[8] = "0";
    if (tracer) {
        procfs_thread_name((pid_t)tracer, (pid_t)tracer, name);
        return FAIL(error, "process %d is being traced by %s (%d); detach that first", pid, name,
                    (int)tracer);
    }
    procfs_status_number(getpid(), "Seccomp", 10, &own_filter);
    if (own_filter && thread_trace(PTRACE_PEEKDATA, getpid(), 0, 0) && errno != ESRCH)
        return FAIL(error, "a seccomp filter forbids cairn to use ptrace; run it outside the "
                           "filter, or give its container --cap-add=SYS_PTRACE");
    read_short_file("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (scope[0] == '3')
        return FAIL(error, "kernel.yama.ptrace_scope is 3, which forbids ptrace until the machine "
                           "restarts with a lower value");
    if (scope[0] > '0' && geteuid())
        return FAIL(error,
                    "no permission to trace process %d, as kernel.yama.ptrace_scope is %c; "
                    "run cairn with sudo",
                    pid, scope[0]);
    return FAIL(error, "no permission to trace process %d; %s", pid,
                geteuid() ? "run cairn with sudo"
                          : "cairn needs CAP_SYS_PTRACE (for a container: --cap-add=SYS_PTRACE)");
}
