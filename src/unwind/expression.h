/* DWARF expressions as unwind tables use them: in signal frames, PLT stubs and realigned stacks. */
#pragma once

#include "base/cursor.h"
#include "unwind/cpu.h"
#include "unwind/memory.h"

enum { DW_OP_deref = 0x06, DW_OP_breg0 = 0x70, DW_OP_breg31 = 0x8f };

/* `cfa`, unless NULL, starts on the stack. False for a lost register, unreadable memory or an
 * unknown operation. */
bool expression_evaluate(struct cursor code, const uint64_t *cfa,
                         const struct unwind_registers *registers,
                         const struct unwind_memory *memory, uint64_t *result);
