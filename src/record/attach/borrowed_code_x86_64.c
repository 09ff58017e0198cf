#if defined(__x86_64__)

#include "record/attach/borrowed_code_x86_64.h"

#include <dlfcn.h>

#define FIELD(name) [name] "i"(offsetof(struct frame, name))
#define CONSTANT(name, value) [name] "i"(value)
#define QUOTED(text) #text
#define SPELLED(number) QUOTED(number)

/* Each part goes on where the one before it ends. Throughout, rbx holds the frame, r12 the socket,
 * r13 the address of errno and r14 its value. */
#define PART static inline __attribute__((always_inline))
#define BEGIN ".pushsection .rodata.borrowed_code, \"a\"\n"
#define END ".popsection"

// clang-format off

/* Opens the socket, and makes the frame's system calls on it. */
PART void define_connecting(void)
{
    __asm__ volatile(BEGIN
        ".balign 8\n"
        ".globl borrowed_code; .hidden borrowed_code\n"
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
        END
        :
        : FIELD(blocked), FIELD(errno_location), CONSTANT(type, SOCK_SEQPACKET | SOCK_CLOEXEC),
          FIELD(steps), FIELD(failure));
}

/* Calls dlopen if need be, with the message that dlerror may be keeping for the program put aside,
 * and then the agent. */
PART void define_calling(void)
{
    __asm__ volatile(BEGIN
        "1:  cmp %%rax, %c[dlopen](%%rbx)\n"
        "    je 3f\n"
        "    mov %c[file](%%rbx), %%edi\n"
        "    test %%edi, %%edi\n"
        "    js 4f\n"
        "    mov %c[secret](%%rbx), %%rax\n"
        "    cmp %%rax, %c[received_secret](%%rbx)\n"
        "    je 1f\n"
        "    mov $" SPELLED(SYS_close) ", %%eax\n" /* a stranger's file */
        "    syscall\n"
        "    jmp 4f\n"
        "1:  mov %%edi, %%eax\n"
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
        END
        :
        : FIELD(dlopen), CONSTANT(file, offsetof(struct frame, rights) + CMSG_LEN(0)),
          CONSTANT(last_digit, offsetof(struct frame, path) + sizeof ATTACH_PATH_START + 8),
          FIELD(path), FIELD(dlerror), CONSTANT(quietly, MSG_NOSIGNAL), FIELD(entry),
          FIELD(request), FIELD(secret), FIELD(received_secret));
}

/* A signal that came meanwhile ends the interrupted call, as it would have. ppoll lets such signals
 * in, and fails if and only if a handler has run on this thread. */
PART void define_signal_delivery(void)
{
    __asm__ volatile(BEGIN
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
        END
        :
        : FIELD(heeds_restart), FIELD(action), FIELD(quiet), FIELD(no_time), FIELD(saved),
          CONSTANT(saved_rax, offsetof(struct saved_registers, rax)),
          CONSTANT(syscall_bytes, SYSCALL_BYTES),
          CONSTANT(saved_rip, offsetof(struct saved_registers, rip)));
}

/* Not by rt_sigreturn, which would make the kernel forget what remains of an interrupted sleep. */
PART void define_returning(void)
{
    __asm__ volatile(BEGIN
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
        "    ret %[rest]\n"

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
        ".globl borrowed_code_end; .hidden borrowed_code_end\n"
        "borrowed_code_end:\n"
        END
        :
        : FIELD(vectors), FIELD(has_xsave),
          CONSTANT(mask, offsetof(struct frame, request.signal_mask)),
          CONSTANT(rest, 2 * sizeof(uint64_t) + RED_ZONE_BYTES), FIELD(dlerror_state),
          FIELD(action));
}

// clang-format on

/* Never called: it only has the parts assembled in this order. */
static __attribute__((used)) void define_code(void)
{
    define_connecting();
    define_calling();
    define_signal_delivery();
    define_returning();
}

#endif
