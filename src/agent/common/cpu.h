/* What the agent knows of the processor.
 *
 * CALLER() gives the function that called a hook. It is for the hook itself, or a function that is
 * inlined into it, and holds until the end of the enclosing block.
 *
 * TRAMPOLINE_CODE and RUN_ON_STACK_CODE are the bodies for trampoline.h and side_stack.c. */
#pragma once

#if defined(__x86_64__)
#include "agent/common/x86_64.h"
#elif defined(__aarch64__)
#include "agent/common/aarch64.h"
#else
#error "Cairn runs on x86-64 and AArch64"
#endif
