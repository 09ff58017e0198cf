/* Enters a hook without changing any register that the patched code would have left alone. A
 * compiler that sees a function's body lets its callers keep values in registers that the calling
 * convention gives away, and call it on a stack that is not aligned. */
#pragma once

#include "agent/common/agent.h"

enum { REGISTER_ARGUMENTS = 6 };

/* Whatever is here when the hook returns goes back to the program. */
struct saved_registers {
    uintptr_t arguments[REGISTER_ARGUMENTS];
    uintptr_t result; /* rax */
    uintptr_t others[3];
    _Alignas(16) uint8_t vectors[16][16];
};

/* The first word of the record of a trampoline whose handler is one of the next two. `caller`
 * describes the frame of the patched function's caller, or midway that of the function itself. */
typedef void guarded_hook(const void *record, struct saved_registers *registers,
                          struct caller caller);

/* The handlers for ENTER_GUARDED and ENTER_MIDWAY. After the first, the function returns. */
HIDDEN void guarded_entry(void);
HIDDEN void midway_entry(void);

/* Calls `function` with those registers and a copy of `count` words of stack, and saves the
 * registers that it returns with. */
HIDDEN void call_with_registers(struct saved_registers *registers, void *function,
                                const uintptr_t *words, size_t count);
