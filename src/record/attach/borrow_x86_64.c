#include "record/attach/borrow.h"

#if defined(__x86_64__)

#include "base/memory.h"
#include "os/remote_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RED_ZONE_BYTES = 128, SYSCALL_BYTES = 2, FXSAVE_BYTES = 512, PATIENCE_SECONDS = 3 };
enum { DIRECTION_FLAG = 1 << 10, ALIGNMENT_FLAG = 1 << 18 };

/* What the kernel leaves in rax for a call that it means to make again. A handler turns the first
 * into EINTR unless it has SA_RESTART, the second never, and the others always. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

#define BIT_OF(signal) ((uint64_t)1 << ((signal)-1))

/* setuid holds a lock that dlopen needs until every thread has handled glibc's signal for it. */
#define SETXID_BIT BIT_OF(33)

/* In the order in which they are popped. It lies right below the thread's red zone. */
struct saved_registers {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax, flags, rip;
};

/* A system call whose first argument is the socket. */
struct socket_step {
    uint64_t number, arguments[4];
};

/* On the thread's stack, above the vector registers. Its addresses are the process's. */
struct frame {
    uint64_t saved, vectors, has_xsave;
    uint64_t errno_location, dlopen, dlerror, dlerror_state;
    uint64_t entry; /* to which the agent's base is added, if it is loaded now */
    int64_t failure;
    uint64_t blocked;
    /* The signals that must not end the interrupted call. If `heeds_restart`, those whose handlers
     * have SA_RESTART are added. */
    uint64_t quiet, heeds_restart;
    struct timespec no_time, patience;
    struct {
        uint64_t handler, flags, restorer, mask;
    } action;
    struct socket_step steps[4]; /* up to one whose number is 0 */
    struct msghdr message;
    struct iovec part;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    char path[sizeof ATTACH_PATH_START + 10]; /* the descriptor's digits go at its end */
    struct sockaddr_un address;
    struct attach_request request;
};

#define FIELD(name) [name] "i"(offsetof(struct frame, name))
#define CONSTANT(name, value) [name] "i"(value)
#define QUOTED(text) #text
#define SPELLED(number) QUOTED(number)

/* rbx holds the frame, r12 the socket, r13 the address of errno and r14 its value. It ends without
 * rt_sigreturn, which would make the kernel forget what remains of an interrupted sleep. */
static __attribute__((used)) void define_code(void)
{
    // clang-format off
    __asm__(
        ".pushsection .rodata\n"
        ".balign 8\n"
        "borrowed_code:\n"
        "    xor %%edi, %%edi\n" /* SIG_BLOCK, in case the holder died before it did this */
        "    lea %c[blocked](%%rbx), %%rsi\n"
        "    call 8f\n"
        "    fninit\n"
        "    call *%c[errno_location](%%rbx)\n"
        "    mov %%rax, %%r13\n"
        "    mov (%%rax), %%r14d\n"

        "    mov $" SPELLED(SYS_socket) ", %%eax\n"
        "    mov $" SPELLED(AF_UNIX) ", %%edi\n"
        "    mov %[type], %%esi\n"
        "    xor %%edx, %%edx\n"
        "    syscall\n"
        "    mov %%eax, %%r12d\n"
        "    lea %c[steps](%%rbx), %%r15\n"
        "1:  mov %%rax, %c[failure](%%rbx)\n"
        "    test %%rax, %%rax\n"
        "    js 4f\n"
        "    mov (%%r15), %%eax\n"
        "    test %%eax, %%eax\n"
        "    jz 1f\n"
        "    mov %%r12d, %%edi\n"
        "    mov 8(%%r15), %%rsi\n"
        "    mov 16(%%r15), %%rdx\n"
        "    mov 24(%%r15), %%r10\n"
        "    mov 32(%%r15), %%r8\n"
        "    syscall\n"
        "    add $40, %%r15\n"
        "    jmp 1b\n"

        /* dlopen, with the message that dlerror may be keeping for the program put aside. */
        "1:  cmp %%rax, %c[dlopen](%%rbx)\n"
        "    je 3f\n"
        "    mov %c[file](%%rbx), %%eax\n"
        "    test %%eax, %%eax\n"
        "    js 4f\n"
        "    lea %c[last_digit](%%rbx), %%rdi\n"
        "    mov $10, %%ecx\n"
        "1:  xor %%edx, %%edx\n"
        "    div %%ecx\n"
        "    add $'0', %%edx\n"
        "    mov %%dl, (%%rdi)\n"
        "    dec %%rdi\n"
        "    test %%eax, %%eax\n"
        "    jnz 1b\n"
        "    call 9f\n"
        "    lea %c[path](%%rbx), %%rdi\n"
        "    mov $" SPELLED(RTLD_NOW) ", %%esi\n"
        "    call *%c[dlopen](%%rbx)\n"
        "    mov %%rax, %%r15\n"
        "    mov %c[file](%%rbx), %%edi\n"
        "    mov $" SPELLED(SYS_close) ", %%eax\n"
        "    syscall\n"
        "    test %%r15, %%r15\n"
        "    jnz 2f\n"
        "    call *%c[dlerror](%%rbx)\n"
        "    mov %%rax, %%rsi\n"
        "    xor %%edx, %%edx\n"
        "1:  inc %%edx\n"
        "    cmpb $0, -1(%%rsi, %%rdx)\n"
        "    jne 1b\n"
        "    mov %%r12d, %%edi\n"
        "    mov %[quietly], %%r10d\n"
        "    xor %%r8d, %%r8d\n"
        "    mov $" SPELLED(SYS_sendto) ", %%eax\n"
        "    syscall\n"
        "    call *%c[dlerror](%%rbx)\n" /* frees the message */
        "2:  call 9f\n"
        "    test %%r15, %%r15\n"
        "    jz 4f\n"
        "    mov (%%r15), %%rax\n" /* l_addr */

        "3:  add %c[entry](%%rbx), %%rax\n"
        "    lea %c[request](%%rbx), %%rdi\n"
        "    mov %%r12d, %%esi\n"
        "    call *%%rax\n"
        "4:  mov %%r12d, %%edi\n"
        "    mov $" SPELLED(SYS_close) ", %%eax\n"
        "    syscall\n"
        "    mov %%r14d, (%%r13)\n"

        /* A signal that came meanwhile ends the interrupted call, as it would have. ppoll lets
         * such signals in, and fails if and only if a handler has run on this thread. */
        "    mov %c[heeds_restart](%%rbx), %%edi\n"
        "1:  test %%edi, %%edi\n"
        "    jz 2f\n"
        "    xor %%esi, %%esi\n"
        "    lea %c[action](%%rbx), %%rdx\n"
        "    mov $8, %%r10d\n"
        "    mov $" SPELLED(SYS_rt_sigaction) ", %%eax\n"
        "    syscall\n"
        "    dec %%edi\n"
        "    testl $" SPELLED(SA_RESTART) ", 8(%%rdx)\n"
        "    jz 1b\n"
        "    bts %%rdi, %c[quiet](%%rbx)\n"
        "    jmp 1b\n"
        "2:  xor %%esi, %%esi\n"
        "    lea %c[no_time](%%rbx), %%rdx\n"
        "    lea %c[quiet](%%rbx), %%r10\n"
        "    mov $8, %%r8d\n"
        "    mov $" SPELLED(SYS_ppoll) ", %%eax\n"
        "    syscall\n"
        "    mov %c[saved](%%rbx), %%r15\n"
        "    cmp $" SPELLED(-EINTR) ", %%eax\n"
        "    jne 1f\n"
        "    mov %%rax, %c[saved_rax](%%r15)\n"
        "    addq %[syscall_bytes], %c[saved_rip](%%r15)\n"

        "1:  mov %c[vectors](%%rbx), %%rcx\n"
        "    cmpb $0, %c[has_xsave](%%rbx)\n"
        "    jne 1f\n"
        "    fxrstor64 (%%rcx)\n"
        "    jmp 2f\n"
        "1:  or $-1, %%eax\n"
        "    or $-1, %%edx\n"
        "    xrstor64 (%%rcx)\n"
        "2:  mov $" SPELLED(SIG_SETMASK) ", %%edi\n"
        "    lea %c[mask](%%rbx), %%rsi\n"
        "    call 8f\n"
        "    mov %%r15, %%rsp\n"
        "    pop %%r15; pop %%r14; pop %%r13; pop %%r12; pop %%r11; pop %%r10; pop %%r9; pop %%r8\n"
        "    pop %%rbp; pop %%rdi; pop %%rsi; pop %%rdx; pop %%rcx; pop %%rbx; pop %%rax\n"
        "    popfq\n"
        "    ret %[red_zone]\n"

        /* Changes the signal mask. */
        "8:  xor %%edx, %%edx\n"
        "    mov $8, %%r10d\n"
        "    mov $" SPELLED(SYS_rt_sigprocmask) ", %%eax\n"
        "    syscall\n"
        "    ret\n"

        /* Exchanges dlerror's state with a word of the frame that starts as 0. */
        "9:  mov %c[dlerror_state](%%rbx), %%rcx\n"
        "    jrcxz 1f\n"
        "    mov %c[action](%%rbx), %%rax\n"
        "    xchg %%rax, (%%r13, %%rcx)\n"
        "    mov %%rax, %c[action](%%rbx)\n"
        "1:  ret\n"
        ".balign 8\n"
        "borrowed_code_end:\n"
        ".popsection"
        :
        : FIELD(saved), FIELD(vectors), FIELD(has_xsave), FIELD(errno_location), FIELD(dlopen),
          FIELD(dlerror), FIELD(dlerror_state), FIELD(entry), FIELD(failure), FIELD(blocked),
          FIELD(quiet), FIELD(heeds_restart), FIELD(no_time), FIELD(action), FIELD(steps),
          FIELD(path), FIELD(request),
          CONSTANT(mask, offsetof(struct frame, request.signal_mask)),
          CONSTANT(file, offsetof(struct frame, rights) + CMSG_LEN(0)),
          CONSTANT(last_digit, offsetof(struct frame, path) + sizeof ATTACH_PATH_START + 8),
          CONSTANT(saved_rax, offsetof(struct saved_registers, rax)),
          CONSTANT(saved_rip, offsetof(struct saved_registers, rip)),
          CONSTANT(type, SOCK_SEQPACKET | SOCK_CLOEXEC), CONSTANT(quietly, MSG_NOSIGNAL),
          CONSTANT(syscall_bytes, SYSCALL_BYTES), CONSTANT(red_zone, RED_ZONE_BYTES));
    // clang-format on
}

extern __attribute__((visibility("hidden"))) const char borrowed_code[], borrowed_code_end[];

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
    struct saved_registers saved = {r->r15, r->r14, r->r13, r->r12,    r->r11, r->r10,
                                    r->r9,  r->r8,  r->rbp, r->rdi,    r->rsi, r->rdx,
                                    r->rcx, r->rbx, r->rax, r->eflags, r->rip};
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
    frame->steps[0] = (struct socket_step){SYS_connect, {PLACE(address), call->address_length}};
    if (code->agent_base)
        return;
    frame->steps[1] = (struct socket_step){
        SYS_setsockopt, {SOL_SOCKET, SO_RCVTIMEO, PLACE(patience), sizeof(struct timeval)}};
    frame->steps[2] = (struct socket_step){SYS_recvmsg, {PLACE(message), MSG_CMSG_CLOEXEC}};
    frame->part = (struct iovec){(void *)PLACE(address), 1};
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
