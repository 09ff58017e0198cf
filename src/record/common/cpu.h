/* What the recorder knows of the processor.
 *
 * PERF_REGISTER_MASK asks for the general registers, and PERF_REGISTER_ORDER gives their DWARF
 * numbers. SYSCALL_REGISTER_ORDER does so for the six arguments in /proc/PID/syscall.
 * match_keys gives a bit for each of 32 bytes that is the wanted one. */
#pragma once

#if defined(__x86_64__)
#include "record/common/x86_64.h"
#elif defined(__aarch64__)
#include "record/common/aarch64.h"
#else
#error "Cairn runs on x86-64 and AArch64"
#endif
