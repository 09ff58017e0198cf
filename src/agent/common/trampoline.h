#pragma once

#include "agent/common/agent.h"

/* Defines `name`, `globl` or `hidden`, as a hook that leaves no frame, for calls that return twice
 * or take any number of arguments. It calls `observer` with the first six arguments, then jumps to
 * what that returns. */
#define DEFINE_TRAMPOLINE(name, binding, observer)                                          \
    __asm__(".pushsection .text\n"                                                          \
            ".globl " #name "\n"                                                            \
            "." #binding " " #name "\n"                                                     \
            ".type " #name ", @function\n" #name ":\n"                                      \
            ".cfi_startproc\n" TRAMPOLINE_CODE(observer) ".cfi_endproc\n"                   \
                                                         ".size " #name ", . - " #name "\n" \
                                                         ".popsection")

#define OBSERVER static __attribute__((used)) void *
