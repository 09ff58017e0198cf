#pragma once

#include "agent/agent.h"

/* Defines `name`, `globl` or `hidden`, as a hook that leaves no frame, for calls that return twice
 * or take any number of arguments. It calls `observer` with the first six arguments, then jumps to
 * what that returns. */
#define DEFINE_TRAMPOLINE(name, binding, observer)          \
    __asm__(".pushsection .text\n"                          \
            ".globl " #name "\n"                            \
            "." #binding " " #name "\n"                     \
            ".type " #name ", @function\n" #name ":\n"      \
            ".cfi_startproc\n"                              \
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
            "jmp *%r11\n"                                   \
            ".cfi_endproc\n"                                \
            ".size " #name ", . - " #name "\n"              \
            ".popsection")

#define OBSERVER static __attribute__((used)) void *
