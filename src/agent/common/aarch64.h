#pragma once

#include "unwind/cpu.h"

#include <elf.h>
#include <signal.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/ucontext.h>

/* Clang's __builtin_dwarf_cfa is the frame pointer. */
#if defined(__clang__)
#define SP_ON_ENTRY() __builtin_sponentry()
#else
#define SP_ON_ENTRY() __builtin_dwarf_cfa()
#endif

/* The slot is a copy: a tail call would give up the hook's own, and a local object rules that out.
 */
#define CALLER()                                                                               \
    ((struct caller){(uintptr_t)SP_ON_ENTRY(), *(const uintptr_t *)__builtin_frame_address(0), \
                     &(volatile uint64_t){(uintptr_t)__builtin_return_address(0)}})

#define TLS_IS_ABOVE_THREAD_POINTER true

/* With the widest SVE vectors. Only programs that use SME's matrix get more. */
enum { LARGEST_PLAIN_SIGNAL_FRAME = 16 << 10 };

static inline bool relocation_fills_got(uint64_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

static inline bool relocation_stores_address(uint64_t type)
{
    return relocation_fills_got(type) || type == R_AARCH64_ABS64;
}

enum { RELOCATION_RELATIVE = R_AARCH64_RELATIVE, RELOCATION_THREAD_OFFSET = R_AARCH64_TLS_TPREL };

/* Only patches ask, and there are none here. */
static inline bool has_shadow_stack(void)
{
    return false;
}

/* Without _IFUNC_ARG_HWCAP in the first argument, a resolver expects no second. */
static inline void *call_ifunc_resolver(void *resolver)
{
    return ((void *(*)(uint64_t, void *))resolver)(getauxval(AT_HWCAP), 0);
}

/* By DWARF number. */
static inline uint64_t context_register(const ucontext_t *context, unsigned number)
{
    const mcontext_t *saved = &context->uc_mcontext;
    return number == UNWIND_PC ? saved->pc : number == UNWIND_SP ? saved->sp : saved->regs[number];
}

static inline char *signal_frame_start(ucontext_t *context)
{
    return (char *)context - sizeof(siginfo_t);
}

/* Before the frame is moved by `shift` bytes. One record points at those that did not fit. */
static inline void signal_frame_shift_pointers(ucontext_t *context, ptrdiff_t shift)
{
    struct _aarch64_ctx *record = (struct _aarch64_ctx *)context->uc_mcontext.__reserved;
    while (record->magic && record->magic != EXTRA_MAGIC)
        record = (struct _aarch64_ctx *)((char *)record + record->size);
    if (record->magic)
        ((struct extra_context *)record)->datap += (uint64_t)shift;
}

#define PUSH_FRAME(bytes)                 \
    "stp x29, x30, [sp, #-" #bytes "]!\n" \
    ".cfi_def_cfa_offset " #bytes "\n"    \
    ".cfi_offset x29, -" #bytes "\n"      \
    ".cfi_offset x30, 8 - " #bytes "\n"   \
    "mov x29, sp\n"

#define POP_FRAME(bytes)                \
    "ldp x29, x30, [sp], #" #bytes "\n" \
    ".cfi_restore x29\n"                \
    ".cfi_restore x30\n"                \
    ".cfi_def_cfa sp, 0\n"

// clang-format off

/* Hint 34 is BTI C, where an indirect call may land. So may a jump through x16. */
#define TRAMPOLINE_CODE(observer) \
    "hint #34\n" \
    PUSH_FRAME(80) \
    "stp x0, x1, [sp, #16]\n" \
    "stp x2, x3, [sp, #32]\n" \
    "stp x4, x5, [sp, #48]\n" \
    "stp x6, x7, [sp, #64]\n" \
    "bl " #observer "\n" \
    "mov x16, x0\n" \
    "ldp x0, x1, [sp, #16]\n" \
    "ldp x2, x3, [sp, #32]\n" \
    "ldp x4, x5, [sp, #48]\n" \
    "ldp x6, x7, [sp, #64]\n" \
    POP_FRAME(80) \
    "br x16\n"

/* As on x86-64. */
#define THUNK_CODE(record, shared) \
    "hint #34\nadrp x17, " record "\nadd x17, x17, :lo12:" record "\nb " shared "\n"
#define THUNK_SHARED_CODE "fmov d0, x17\nldr x16, [x17]\nbr x16\n"

/* The context holds x29 at 416. Unwinders know a signal frame by the last two instructions. */
#define ENTER_HANDLER_CODE \
    "mov sp, x4\n" \
    "ldr x29, [x2, #416]\n" \
    "adr x30, 1f\n" \
    "mov x16, x3\n" \
    "br x16\n" \
    "1: mov x8, #139\n" \
    "svc #0\n"

#define RUN_ON_STACK_CODE \
    PUSH_FRAME(16) \
    ".cfi_def_cfa_register x29\n" \
    "mov sp, x2\n" \
    "blr x1\n" \
    "mov sp, x29\n" \
    POP_FRAME(16) \
    "ret\n"

// clang-format on
