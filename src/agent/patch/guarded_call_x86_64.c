#include "agent/patch/guarded_call.h"

#if defined(__x86_64__)

#include "wire/patch/trampoline.h"

_Static_assert(sizeof(struct saved_registers) == 336 &&
                   offsetof(struct saved_registers, vectors) == 80 && MIDWAY_SKIPPED_BYTES == 128,
               "the code below counts on these");

/* `frame` points at the saved rbp. Above it are the record and the return address. */
static __attribute__((used)) void enter_guarded(struct saved_registers *registers,
                                                const uintptr_t *frame)
{
    guarded_hook *const *record = (guarded_hook *const *)frame[1];
    (*record)(record, registers, (struct caller){(uintptr_t)(frame + 3), frame[0]});
}

/* Here they are a return address in the trampoline, the address after the patch, and the red zone.
 */
static __attribute__((used)) void enter_midway(struct saved_registers *registers, uintptr_t *frame)
{
    const struct trampoline *trampoline = (const void *)(frame[1] & -(uintptr_t)TRAMPOLINE_BYTES);
    guarded_hook *const *record = (guarded_hook *const *)trampoline->record;
    (*record)(record, registers,
              (struct caller){(uintptr_t)(frame + 3) + MIDWAY_SKIPPED_BYTES, frame[0]});
}

/* The agent has no AVX instructions, so the upper halves of the vectors stay as they are. */
// clang-format off
#define EACH_REGISTER(general, vector) \
    ".set .Lplace, 8\n" \
    ".irp name, rsi, rdx, rcx, r8, r9, rax, r10, r11\n" \
    general "\n" \
    ".set .Lplace, .Lplace + 8\n" \
    ".endr\n" \
    ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" \
    vector "\n" \
    ".endr\n"
/* All but rdi. */
#define SAVE(base) \
    EACH_REGISTER("mov %\\name, .Lplace(" base ")", \
                  "movaps %xmm\\number, 80 + 16 * \\number(" base ")")
#define LOAD(base) \
    EACH_REGISTER("mov .Lplace(" base "), %\\name", \
                  "movaps 80 + 16 * \\number(" base "), %xmm\\number")

#define BEGIN(name) \
    ".globl " #name "\n" \
    ".hidden " #name "\n" \
    ".type " #name ", @function\n" \
    ".balign 16\n" \
    #name ":\n" \
    ".cfi_startproc\n"
#define END(name) \
    ".cfi_endproc\n" \
    ".size " #name ", . - " #name "\n"

/* `above` is the distance from the stack pointer to the caller's. */
#define CALL_SAVING(function, above) \
    "endbr64\n" \
    "push %rbp\n" \
    ".cfi_def_cfa_offset " #above " + 8\n" \
    ".cfi_offset %rbp, -" #above " - 8\n" \
    "mov %rsp, %rbp\n" \
    ".cfi_def_cfa_register %rbp\n" \
    "sub $336, %rsp\n" \
    "and $-16, %rsp\n" \
    "mov %rdi, (%rsp)\n" \
    SAVE("%rsp") \
    "mov %rsp, %rdi\n" \
    "mov %rbp, %rsi\n" \
    "call " #function "\n" \
    LOAD("%rsp") \
    "mov (%rsp), %rdi\n" \
    "leave\n" \
    ".cfi_def_cfa %rsp, " #above "\n" \
    ".cfi_restore %rbp\n"

__asm__(".pushsection .text\n"
        BEGIN(guarded_entry)
        ".cfi_def_cfa_offset 16\n"
        CALL_SAVING(enter_guarded, 16)
        "add $8, %rsp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        END(guarded_entry)

        BEGIN(midway_entry)
        ".cfi_def_cfa_offset 144\n"
        ".cfi_offset %rip, -136\n"
        CALL_SAVING(enter_midway, 144)
        "ret\n"
        END(midway_entry)

        BEGIN(call_with_registers)
        "endbr64\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "push %rdi\n"
        "push %rsi\n"
        "test $1, %cl\n" /* keeps the stack aligned */
        "jz 2f\n"
        "push %rcx\n"
        "jmp 2f\n"
        "1: push (%rdx, %rcx, 8)\n"
        "2: sub $1, %rcx\n"
        "jnc 1b\n"
        LOAD("%rdi")
        "mov (%rdi), %rdi\n"
        "call *-16(%rbp)\n"
        "push %rdi\n"
        "mov -8(%rbp), %rdi\n"
        "pop (%rdi)\n"
        SAVE("%rdi")
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        ".cfi_restore %rbp\n"
        "ret\n"
        END(call_with_registers)
        ".popsection");
// clang-format on

#else

/* No plan has a hook for another processor. */

void guarded_entry(void)
{
    __builtin_trap();
}

void midway_entry(void)
{
    __builtin_trap();
}

void call_with_registers(struct saved_registers *registers, void *function, const uintptr_t *words,
                         size_t count)
{
    (void)registers, (void)function, (void)words, (void)count;
    __builtin_trap();
}

#endif
