#include "record/attach/borrow.h"

#if defined(__x86_64__)

#include "os/remote_memory.h"
#include "record/attach/borrowed_code_x86_64.h"
#include "wire/signal_mask.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FXSAVE_BYTES = 512, PATIENCE_SECONDS = 3 };
enum { DIRECTION_FLAG = 1 << 10, ALIGNMENT_FLAG = 1 << 18 };

/* What the kernel leaves in rax for a call that it means to make again. A handler turns the first
 * into EINTR unless it has SA_RESTART, the second never, and the others always. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* setuid holds a lock that dlopen needs until every thread has handled glibc's signal for it. */
#define SETXID_BIT BIT_OF(33)

size_t borrow_code_bytes(void)
{
    return (size_t)(borrowed_code_end - borrowed_code);
}

struct unwind_registers held_unwind_registers(const struct held_thread *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    return (struct unwind_registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp,
                                      r->rsp, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14,
                                      r->r15, r->rip},
                                     UNWIND_EVERY_REGISTER};
}

bool held_call(const struct held_thread *thread, struct thread_call *call)
{
    const struct user_regs_struct *r = &thread->registers;
    *call = (struct thread_call){
        (long)r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, r->rsp, r->rip};
    uint64_t cause = -r->rax;
    return call->number >= 0 &&
           ((cause >= ERESTARTSYS && cause <= ERESTARTNOHAND) || cause == ERESTART_RESTARTBLOCK);
}

/* With an interrupted call set up to be made again, as the kernel would. */
static struct saved_registers save_registers(const struct held_thread *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    struct saved_registers saved = {r->r15, r->r14,    r->r13, r->r12, r->r11, r->r10, r->r9,
                                    r->r8,  r->rbp,    r->rdi, r->rsi, r->rdx, r->rcx, r->rbx,
                                    r->rax, r->eflags, r->rip, 0,      r->cs};
    if (held_call(thread, &(struct thread_call){0})) {
        saved.rax = -r->rax == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->orig_rax;
        saved.rip -= SYSCALL_BYTES;
    }
    return saved;
}

/* A signal without a handler is left alone: while it is blocked it is not discarded, and would wake
 * another thread. */
static bool plan_signals(struct frame *frame, const struct held_thread *thread,
                         const struct loaded_code *code, bool uses_timers)
{
    pid_t tid = thread->id.tid;
    uint64_t handled, blocked_in_call, *mask = &frame->request.signal_mask;
    if (!procfs_status_number(tid, "SigCgt", 16, &handled) ||
        !procfs_status_number(tid, "SigBlk", 16, &blocked_in_call) ||
        thread_trace(PTRACE_GETSIGMASK, tid, sizeof *mask, (uintptr_t)mask))
        return false;
    uint64_t timers = uses_timers || code->agent_base ? handled & ATTACH_TIMER_SIGNALS : 0;
    frame->blocked = *mask | (handled & ~SETXID_BIT) | (uses_timers ? ATTACH_TIMER_SIGNALS : 0);
    uint64_t cause = -thread->registers.rax;
    bool can_end = held_call(thread, &(struct thread_call){0}) && cause != ERESTARTNOINTR;
    frame->quiet = can_end ? frame->blocked & (*mask | blocked_in_call | timers | ~handled)
                           : frame->blocked | handled;
    frame->heeds_restart = can_end && cause == ERESTARTSYS ? NSIG - 1 : 0;
    return true;
}

#define PLACE(field) (address + offsetof(struct frame, field))

static void plan_call(struct frame *frame, uint64_t address, const struct loaded_code *code,
                      const struct borrowed_call *call)
{
    frame->errno_location = code->errno_location;
    frame->entry = code->agent_base + call->entry;
    frame->request = call->request;
    frame->address = call->address;
    frame->patience.tv_sec = PATIENCE_SECONDS;
    /* Strangers can fill the listener's queue. */
    frame->steps[0] = (struct socket_step){
        SYS_setsockopt, {SOL_SOCKET, SO_SNDTIMEO, PLACE(patience), sizeof(struct timeval)}};
    frame->steps[1] = (struct socket_step){SYS_connect, {PLACE(address), call->address_length}};
    if (code->agent_base)
        return;
    frame->steps[2] = (struct socket_step){
        SYS_setsockopt, {SOL_SOCKET, SO_RCVTIMEO, PLACE(patience), sizeof(struct timeval)}};
    frame->steps[3] = (struct socket_step){SYS_recvmsg, {PLACE(message), MSG_CMSG_CLOEXEC}};
    frame->secret = call->secret;
    frame->received_secret = ~call->secret;
    frame->part = (struct iovec){(void *)PLACE(received_secret), sizeof frame->received_secret};
    frame->message = (struct msghdr){.msg_iov = (void *)PLACE(part),
                                     .msg_iovlen = 1,
                                     .msg_control = (void *)PLACE(rights),
                                     .msg_controllen = CMSG_LEN(sizeof(int))};
    memset(frame->rights, -1, sizeof frame->rights);
    memset(frame->path, '/', sizeof frame->path - 1);
    memcpy(frame->path, ATTACH_PATH_START, strlen(ATTACH_PATH_START));
    frame->dlopen = code->dlopen;
    frame->dlerror = code->dlerror;
    frame->dlerror_state = (uint64_t)code->dlerror_state;
}

/* It is the same for every call, so a thread that is still in it is not disturbed. */
static bool place_code(pid_t tid, uint64_t address)
{
    size_t size = borrow_code_bytes();
    char present[REMOTE_PAGE];
    if (remote_read(tid, address, present, size) && memcmp(present, borrowed_code, size) == 0)
        return true;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, borrowed_code + at, sizeof word);
        if (thread_trace(PTRACE_POKETEXT, tid, address + at, word))
            return false;
    }
    return true;
}

bool borrow_thread(const struct held_thread *thread, const struct loaded_code *code,
                   const struct borrowed_call *call, struct borrowed_thread *borrowed)
{
    pid_t tid = thread->id.tid;
    struct saved_registers saved = save_registers(thread);
    struct frame frame = {.saved = thread->registers.rsp - RED_ZONE_BYTES - sizeof saved,
                          .has_xsave = thread->vector_bytes > FXSAVE_BYTES};
    uint64_t address = (frame.saved - sizeof frame) & -16;
    frame.vectors = (address - thread->vector_bytes) & -64;
    plan_call(&frame, address, code, call);

    struct user_regs_struct registers = thread->registers;
    registers.rip = code->spare.start;
    registers.rsp = frame.vectors;
    registers.rbx = address;
    registers.rbp = 0;
    registers.orig_rax = UINT64_MAX; /* or the kernel would restart a call */
    registers.eflags &= ~(uint64_t)(DIRECTION_FLAG | ALIGNMENT_FLAG);
    if (thread->vector_bytes < FXSAVE_BYTES ||
        !plan_signals(&frame, thread, code, call->uses_timers) ||
        !remote_write(tid, frame.vectors, thread->vector_registers, thread->vector_bytes) ||
        !remote_write(tid, address, &frame, sizeof frame) ||
        !remote_write(tid, frame.saved, &saved, sizeof saved) ||
        !place_code(tid, code->spare.start) ||
        thread_trace(PTRACE_SETREGS, tid, 0, (uintptr_t)&registers))
        return false;
    thread_trace(PTRACE_SETSIGMASK, tid, sizeof frame.blocked, (uintptr_t)&frame.blocked);
    *borrowed = (struct borrowed_thread){thread->id, !code->agent_base, frame.request.signal_mask,
                                         PLACE(failure), PLACE(rights) + CMSG_LEN(0)};
    return true;
}

#else

size_t borrow_code_bytes(void)
{
    return SIZE_MAX;
}

bool borrow_thread(__attribute__((unused)) const struct held_thread *thread,
                   __attribute__((unused)) const struct loaded_code *code,
                   __attribute__((unused)) const struct borrowed_call *call,
                   __attribute__((unused)) struct borrowed_thread *borrowed)
{
    return false;
}

struct unwind_registers held_unwind_registers(const struct held_thread *thread)
{
    struct unwind_registers registers = {.known = UNWIND_ESSENTIAL};
    registers.value[UNWIND_SP] = thread->registers.sp;
    registers.value[UNWIND_PC] = thread->registers.pc;
    return registers;
}

bool held_call(const struct held_thread *thread, struct thread_call *call)
{
    *call = (struct thread_call){-1, .sp = thread->registers.sp, .pc = thread->registers.pc};
    return false;
}

#endif
