#pragma once

#include "unwind/cpu.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ucontext.h>

#define CALLER()                                                 \
    ((struct caller){(uintptr_t)__builtin_frame_address(0) + 16, \
                     *(const uintptr_t *)__builtin_frame_address(0)})

/* Static TLS lies below the thread pointer, and the thread's descriptor above it. */
#define TLS_IS_ABOVE_THREAD_POINTER false

/* The kernel's figure for a signal frame includes the AMX tiles, which only programs that ask for
 * them get; and it refuses those a signal stack that is too small. */
enum { LARGEST_PLAIN_SIGNAL_FRAME = 4096 };

static inline bool relocation_fills_got(uint64_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

static inline bool relocation_stores_address(uint64_t type)
{
    return relocation_fills_got(type) || type == R_X86_64_64;
}

enum { RELOCATION_RELATIVE = R_X86_64_RELATIVE, RELOCATION_THREAD_OFFSET = R_X86_64_TPOFF64 };

/* Where there is none, the instruction does nothing. */
static inline bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer;
}

static inline void *call_ifunc_resolver(void *resolver)
{
    return ((void *(*)(void))resolver)();
}

/* By DWARF number. */
static inline uint64_t context_register(const ucontext_t *context, unsigned number)
{
    static const uint8_t places[UNWIND_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return (uint64_t)context->uc_mcontext.gregs[places[number]];
}

/* The kernel's signal frame begins with the handler's return address. */
static inline char *signal_frame_start(ucontext_t *context)
{
    return (char *)context - sizeof(void *);
}

/* Before the frame is moved by `shift` bytes. */
static inline void signal_frame_shift_pointers(ucontext_t *context, ptrdiff_t shift)
{
    if (context->uc_mcontext.fpregs)
        context->uc_mcontext.fpregs = (fpregset_t)((char *)context->uc_mcontext.fpregs + shift);
}

#define ENTER_HANDLER_CODE \
    "mov %r8, %rsp\n"      \
    "jmp *%rcx\n"

#define TRAMPOLINE_CODE(observer)                   \
    "endbr64\n"                                     \
    ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n" \
    "push %\\saved\n"                               \
    ".cfi_adjust_cfa_offset 8\n"                    \
    ".endr\n"                                       \
    "call " #observer "\n"                          \
    "mov %rax, %r11\n"                              \
    ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n" \
    "pop %\\saved\n"                                \
    ".cfi_adjust_cfa_offset -8\n"                   \
    ".endr\n"                                       \
    "jmp *%r11\n"

/* A thunk takes 16 bytes. With the code that all of them share, it jumps to the first word of
 * `record`, and passes the record's address as the first floating-point argument. */
#define THUNK_CODE(record, shared) "endbr64\nlea " record "(%rip), %r11\njmp " shared "\n"
#define THUNK_SHARED_CODE "movq %r11, %xmm0\njmp *(%r11)\n"

#define RUN_ON_STACK_CODE          \
    "push %rbp\n"                  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset %rbp, -16\n"      \
    "mov %rsp, %rbp\n"             \
    ".cfi_def_cfa_register %rbp\n" \
    "mov %rdx, %rsp\n"             \
    "call *%rsi\n"                 \
    "leave\n"                      \
    ".cfi_def_cfa %rsp, 8\n"       \
    "ret\n"
