#pragma once

#include "unwind/cpu.h"

#include <elf.h>
#include <sys/ucontext.h>

#define CALLER()                                                 \
    ((struct caller){(uintptr_t)__builtin_frame_address(0) + 16, \
                     *(const uintptr_t *)__builtin_frame_address(0)})

/* Static TLS lies below the thread pointer, and the thread's descriptor above it. */
#define TLS_IS_ABOVE_THREAD_POINTER false

/* The kernel's figure for a signal frame includes the AMX tiles, which only programs that ask for
 * them get; and it refuses those a signal stack that is too small. */
enum { LARGEST_PLAIN_SIGNAL_FRAME = 4096 };

static inline bool relocation_stores_address(uint64_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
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

#define CALL_ON_STACK_CODE         \
    "push %rbp\n"                  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset %rbp, -16\n"      \
    "mov %rsp, %rbp\n"             \
    ".cfi_def_cfa_register %rbp\n" \
    "mov %r8, %rsp\n"              \
    "call *%rcx\n"                 \
    "leave\n"                      \
    ".cfi_def_cfa %rsp, 8\n"       \
    "ret\n"
