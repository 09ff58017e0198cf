/* What the unwinder knows of the processor: its registers, and where a call leaves the return
 * address. A `struct caller` holds the registers of a function that is about to be returned to,
 * and tells the slot: the stack word that holds its return address. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#include "unwind/x86_64.h"
#elif defined(__aarch64__)
#include "unwind/aarch64.h"
#else
#error "Cairn runs on x86-64 and AArch64"
#endif

#define UNWIND_BIT(number) ((uint64_t)1 << (number))
#define UNWIND_EVERY_REGISTER (UNWIND_BIT(UNWIND_REGISTERS) - 1)
#define UNWIND_ESSENTIAL (UNWIND_BIT(UNWIND_PC) | UNWIND_BIT(UNWIND_SP))

static inline bool unwind_knows(const struct unwind_registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}
