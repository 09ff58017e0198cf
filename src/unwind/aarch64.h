#pragma once

#include <stdint.h>

/* A call leaves the return address in a register, and the callee saves it anywhere in its frame. */
#define UNWIND_HAS_LINK_REGISTER 1

enum { CALL_SIZE = 4, CALL_ALIGNMENT = 4 }; /* of a direct call */

/* DWARF register numbers. */
enum { UNWIND_FP = 29, UNWIND_LINK = 30, UNWIND_SP = 31, UNWIND_PC = 32, UNWIND_REGISTERS = 33 };

/* A bit for each that outlasts a call: x19 to x29. */
enum { UNWIND_CALLEE_SAVED = 0x7ff << 19 };

/* From a thread pointer to the pointer to the thread's table of TLS blocks. */
enum { UNWIND_DTV_OFFSET = 0 };

struct unwind_registers {
    uint64_t value[UNWIND_REGISTERS];
    uint64_t known; /* a bit per register */
};

struct caller {
    uint64_t sp, fp;
    const volatile uint64_t *slot;
};

static inline struct caller caller_at(uint64_t sp, uint64_t fp, uint64_t slot)
{
    return (struct caller){sp, fp, (const uint64_t *)slot};
}

static inline uint64_t caller_slot(struct caller caller)
{
    return (uint64_t)caller.slot;
}

/* The address in a saved return address, which may be signed. XPACLRI needs no key, leaves a plain
 * address as it is, and does nothing on a processor that cannot sign. */
static inline uint64_t unwind_strip(uint64_t saved)
{
    register uint64_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link));
    return link;
}

/* Reads the registers that a function keeps for its caller, at this point of the calling code,
 * which is made to save its link register first. */
static inline __attribute__((always_inline)) void unwind_capture(struct unwind_registers *registers)
{
    __asm__ volatile("stp x19, x20, [%0, #19*8]\n"
                     "stp x21, x22, [%0, #21*8]\n"
                     "stp x23, x24, [%0, #23*8]\n"
                     "stp x25, x26, [%0, #25*8]\n"
                     "stp x27, x28, [%0, #27*8]\n"
                     "str x29, [%0, #29*8]\n"
                     "mov x16, sp\n"
                     "adr x30, .\n"
                     "stp x16, x30, [%0, #31*8]\n"
                     :
                     : "r"(registers->value)
                     : "x16", "x30", "memory");
    registers->known = 0x7fful << 19 | 1ul << UNWIND_SP | 1ul << UNWIND_PC;
}
