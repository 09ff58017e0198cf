#include "os/hold.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/order.h"
#include "os/thread.h"
#include "os/time.h"
#include "wire/call_probe.h"

#include <elf.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_NS = 20000, RETRY_NS = 1000000, REAPING_NS = 10000000 };
enum { SLEEPER_PATIENCE_NS = 200000000 };
#define RUNNER_PATIENCE_NS 10000000000u
enum { MOST_VECTOR_BYTES = 16384 };

long thread_trace(int request, pid_t tid, uint64_t address, uint64_t data)
{
    return SYSCALL_IF_ALLOWED(SYS_ptrace, request, tid, address, data);
}

/* Calls that a stop ends with EINTR, only if they have done nothing (signal(7)). */
static bool ends_at_a_stop(long call)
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

static bool is_in_transfer(struct thread_id id)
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
           (status.state == 'D' || is_in_transfer(id));
}

bool thread_attracts_signals(struct thread_id id)
{
    char children[16];
    return id.tid == id.pid || thread_read_file(id, "children", children, sizeof children);
}

/* A thread that has been told to stop. */
struct seized {
    struct thread_id id;
    struct thread_call call; /* that it waited in; only AArch64 needs it */
    uint64_t time_ns;
    bool has_answered;
    size_t place; /* in the list of held threads, from 1; 0 if it is not held */
};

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
    if ((long)registers->rax == -EINTR && ends_at_a_stop((long)registers->orig_rax))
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
    if ((long)registers->regs[0] != -EINTR || !ends_at_a_stop(call->number) ||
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

static enum hold_result seize(struct seized *seized)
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
static enum hold_result look_for_stop(const struct seized *seized, struct held_thread *thread)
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
static bool is_overdue(const struct seized *seized)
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
    enum hold_result result = seize(&seized);
    if (result != HOLD_DONE)
        return result;
    while ((result = look_for_stop(&seized, thread)) == HOLD_LATE && !is_overdue(&seized))
        sleep_for(LOOK_NS);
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

struct holding {
    pid_t pid;
    uint64_t deadline_ns;
    held_work *work;
    void *context;
    struct error *error;
    const number_list *chosen; /* NULL for all */
    VEC(struct seized) seized;
    struct map seen; /* by tid */
    held_thread_list held;
    pid_t writer; /* it began a transfer while others were being seized */
    sem_t has_seized;
    enum hold_result result;
};

static bool blame_transfer(const struct holding *holding, pid_t tid)
{
    return FAIL(holding->error,
                "thread %d is in the middle of a transfer that a stop would cut short; "
                "try again when it is over",
                tid);
}

/* None is held meanwhile, since it may be the one that the others wait for. */
static bool await_calm(const struct holding *holding)
{
    for (;; sleep_for(RETRY_NS)) {
        number_list tids = procfs_threads(holding->pid);
        pid_t busy = 0;
        VEC_EACH (tid, tids)
            if (!busy && thread_should_not_be_held((struct thread_id){holding->pid, *tid}))
                busy = *tid;
        VEC_FREE(tids);
        if (!busy)
            return true;
        if (monotonic_ns() >= holding->deadline_ns)
            return blame_transfer(holding, busy);
    }
}

struct turn {
    pid_t tid;
    int rank;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->tid, b->tid);
}

/* Threads that a signal could disturb are seized before those that attract signals. */
static int rank_of(struct thread_id id)
{
    enum { WOULD_FAIL, RUNS, WOULD_GO_ON, KINDS };
    struct thread_call call;
    int kind = !thread_read_call(id, &call)  ? RUNS
               : ends_at_a_stop(call.number) ? WOULD_FAIL
                                             : WOULD_GO_ON;
    return thread_attracts_signals(id) * KINDS + kind;
}

static bool seize_new_threads(struct holding *holding)
{
    VEC(struct turn) turns = {0};
    number_list all = holding->chosen ? (number_list){0} : procfs_threads(holding->pid);
    VEC_EACH (tid, *(holding->chosen ? holding->chosen : &all)) {
        if (map_get(&holding->seen, (uint64_t)*tid))
            continue;
        map_put(&holding->seen, (uint64_t)*tid, 1);
        VEC_PUSH(turns, ((struct turn){*tid, rank_of((struct thread_id){holding->pid, *tid})}));
    }
    VEC_SORT(turns, compare_turns);
    enum hold_result result = HOLD_DONE;
    for (size_t i = 0; i < turns.count && result != HOLD_REFUSED && !holding->writer; i++) {
        struct seized seized = {.id = {holding->pid, turns.items[i].tid}};
        /* With many threads, it was looked at a while ago. */
        if (is_in_transfer(seized.id) && thread_should_not_be_held(seized.id))
            holding->writer = holding->chosen ? 0 : seized.id.tid;
        else if ((result = seize(&seized)) == HOLD_DONE)
            VEC_PUSH(holding->seized, seized);
    }
    VEC_FREE(turns);
    VEC_FREE(all);
    return result != HOLD_REFUSED;
}

/* Returns a thread that has not stopped in time, or 0. */
static pid_t await_stops(struct holding *holding)
{
    pid_t overdue = 0;
    for (bool is_waiting = true; is_waiting;) {
        is_waiting = false;
        VEC_EACH (seized, holding->seized) {
            if (seized->has_answered)
                continue;
            struct held_thread thread;
            enum hold_result result = look_for_stop(seized, &thread);
            seized->has_answered = result != HOLD_LATE || is_overdue(seized);
            is_waiting |= !seized->has_answered;
            if (result == HOLD_DONE) {
                VEC_PUSH(holding->held, thread);
                seized->place = holding->held.count;
            } else if (result == HOLD_LATE && seized->has_answered) {
                overdue = seized->id.tid;
            }
        }
        if (is_waiting)
            sleep_for(LOOK_NS);
    }
    return overdue;
}

/* A thread can start another until it is held. */
static bool hold_all(struct holding *holding)
{
    bool is_allowed;
    size_t seen;
    do {
        seen = holding->seen.count;
        is_allowed = seize_new_threads(holding);
        pid_t late = await_stops(holding);
        holding->result = late || holding->writer ? HOLD_LATE : HOLD_REFUSED;
        if (holding->writer)
            return blame_transfer(holding, holding->writer);
        if (late)
            return FAIL(holding->error, "thread %d did not stop in time; try again", late);
    } while (is_allowed && holding->seen.count > seen);
    return is_allowed;
}

static void *run_holding(void *argument)
{
    struct holding *holding = argument;
    holding->error->message[0] = '\0';
    bool is_held = (holding->chosen || await_calm(holding)) && hold_all(holding);
    sem_post(&holding->has_seized);
    if (is_held)
        holding->result = holding->held.count ? HOLD_DONE : HOLD_GONE;
    if (holding->result == HOLD_GONE)
        error_format(holding->error, "process %d has ended", holding->pid);
    if (holding->result == HOLD_DONE)
        holding->work(&holding->held, holding->context);
    for (size_t i = holding->seized.count; i--;)
        if (holding->seized.items[i].place)
            thread_release(&holding->held.items[holding->seized.items[i].place - 1]);
    if (!is_held && !holding->error->message[0])
        hold_explain_refusal(holding->pid, holding->error);
    return NULL;
}

/* An exec waits until the process's other threads are reaped, which for a traced one is the
 * tracer's job, and PTRACE_SEIZE waits for the exec. */
static void reap_ended_threads(pid_t pid)
{
    number_list tids = procfs_threads(pid);
    VEC_EACH (tid, tids) {
        struct thread_status status;
        if (*tid != pid && thread_read_status((struct thread_id){pid, *tid}, &status) &&
            status.state == 'Z')
            waitpid(*tid, NULL, WNOHANG | __WALL);
    }
    VEC_FREE(tids);
}

/* The holder is a thread of its own, as only its end frees a thread that has not stopped yet. */
static enum hold_result run_holder(struct holding *holding)
{
    holding->result = HOLD_LATE;
    sem_init(&holding->has_seized, 0, 0);
    pthread_t holder;
    int failure = try_start_thread(&holder, "cairn-hold", run_holding, holding);
    if (failure) {
        error_format(holding->error, "cannot start a thread: %s; check `ulimit -u`",
                     strerror(failure));
        return HOLD_REFUSED;
    }
    for (;; reap_ended_threads(holding->pid)) {
        struct timespec until = timespec_of(monotonic_ns() + REAPING_NS);
        if (!sem_clockwait(&holding->has_seized, CLOCK_MONOTONIC, &until))
            break;
    }
    pthread_join(holder, NULL);
    VEC_FREE(holding->seized);
    VEC_FREE(holding->held);
    map_free(&holding->seen);
    return holding->result;
}

bool threads_hold(pid_t pid, uint64_t patience_ns, held_work *work, void *context,
                  struct error *error)
{
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    for (;;) {
        struct holding holding = {pid, deadline_ns, work, context, .error = error};
        enum hold_result result = run_holder(&holding);
        if (!holding.writer || monotonic_ns() >= deadline_ns)
            return result == HOLD_DONE;
    }
}

enum hold_result threads_hold_some(pid_t pid, const number_list *tids, held_work *work,
                                   void *context, struct error *error)
{
    return run_holder(&(struct holding){pid, 0, work, context, error, .chosen = tids});
}
