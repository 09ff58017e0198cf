#pragma once

#include <stdint.h>

#define UNWIND_HAS_LINK_REGISTER 0

enum { CALL_SIZE = 5, CALL_ALIGNMENT = 1 }; /* of a direct call */

/* DWARF register numbers. */
enum { UNWIND_FP = 6, UNWIND_SP = 7, UNWIND_PC = 16, UNWIND_REGISTERS = 17 };

/* A bit for each that outlasts a call: rbx, rbp and r12 to r15. */
enum { UNWIND_CALLEE_SAVED = 1 << 3 | 1 << UNWIND_FP | 0xf << 12 };

/* From a thread pointer to the pointer to the thread's table of TLS blocks. */
enum { UNWIND_DTV_OFFSET = 8 };

struct unwind_registers {
    uint64_t value[UNWIND_REGISTERS];
    uint64_t known; /* a bit per register */
};

struct caller {
    uint64_t sp, fp;
};

static inline struct caller caller_at(uint64_t sp, uint64_t fp, uint64_t slot)
{
    (void)slot;
    return (struct caller){sp, fp};
}

static inline uint64_t caller_slot(struct caller caller)
{
    return caller.sp - 8;
}

/* The address in a saved return address. */
static inline uint64_t unwind_strip(uint64_t saved)
{
    return saved;
}

/* Reads the registers that a function keeps for its caller, at this point of the calling code. */
static inline __attribute__((always_inline)) void unwind_capture(struct unwind_registers *registers)
{
    __asm__ volatile("mov %%rbx, 3*8(%0)\n"
                     "mov %%rbp, 6*8(%0)\n"
                     "mov %%rsp, 7*8(%0)\n"
                     "mov %%r12, 12*8(%0)\n"
                     "mov %%r13, 13*8(%0)\n"
                     "mov %%r14, 14*8(%0)\n"
                     "mov %%r15, 15*8(%0)\n"
                     "lea 0(%%rip), %%rax\n"
                     "mov %%rax, 16*8(%0)\n"
                     :
                     : "r"(registers->value)
                     : "rax", "memory");
    registers->known = 1u << 3 | 1u << UNWIND_FP | 1u << UNWIND_SP | 0xfu << 12 | 1u << UNWIND_PC;
}
