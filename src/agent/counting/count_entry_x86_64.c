#include "agent/counting/counters.h"

#if defined(__x86_64__)

#include "agent/core/process.h"
#include "wire/patch/trampoline.h"

#include <cpuid.h>

_Static_assert(offsetof(struct process, image) == 0 && offsetof(struct image, generation) == 0 &&
                   offsetof(struct counting, table) == 8 && sizeof(struct count_slot) == 32 &&
                   offsetof(struct count_table, slots) == 32 && MIDWAY_SKIPPED_BYTES == 128,
               "the code below counts on these");

static __attribute__((used)) const uint64_t count_hash_factor = COUNT_HASH_FACTOR;

/* Above a handler's own return address are the point, `extra` bytes with the target, and the red
 * zone. To an unwinder the point is its return address, so no trampoline is on the stack. */
// clang-format off
#define PUSH(names) ".irp saved, " names "\npush %\\saved\n.cfi_adjust_cfa_offset 8\n.endr\n"
#define POP(names) ".irp saved, " names "\npop %\\saved\n.cfi_adjust_cfa_offset -8\n.endr\n"

__asm__(".macro define_handler name, extra\n"
        ".globl \\name\n"
        ".hidden \\name\n"
        ".type \\name, @function\n"
        ".balign 64\n"
        "\\name:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa_offset 144 + \\extra\n"
        ".cfi_offset %rip, -136 - \\extra\n"
        "endbr64\n"
        PUSH("rax, r9, r10, r11") /* seldom arguments, so the function seldom waits for them */
        "lahf\n"
        "seto %al\n"
        ".if \\extra\n" /* the key takes the target's place */
        "mov 40(%rsp), %r10\n"
        "bswap %r10\n"
        "xor %r10, 48(%rsp)\n"
        ".endif\n"
        "mov counting@gottpoff(%rip), %r11\n"
        "mov process(%rip), %r10\n"
        "mov (%r10), %r10\n"
        "cmp %fs:(%r11), %r10\n"
        "jne 4f\n"
        "mov %fs:8(%r11), %r11\n"
        "mov 40 + \\extra(%rsp), %r10\n" /* the key */
        "mov 176 + \\extra(%rsp), %r9\n" /* the return address */
        "lea (%r9, %r10, 8), %r10\n"
        "imul count_hash_factor(%rip), %r10\n"
        "shr $32, %r10\n"
        "1: and (%r11), %r10\n"
        "mov 176 + \\extra(%rsp), %r9\n"
        "cmp 40(%r11, %r10), %r9\n"
        "mov 32(%r11, %r10), %r9\n"
        "jne 3f\n"
        "cmp 40 + \\extra(%rsp), %r9\n"
        "jne 3f\n"
        "mov 48(%r11, %r10), %r10\n"
        "incq (%r10)\n"
        "2: add $0x7f, %al\n" /* overflows if it is 1 */
        "sahf\n"
        ".cfi_remember_state\n"
        POP("r11, r10, r9, rax")
        "ret\n"
        ".cfi_restore_state\n"
        "3: add $32, %r10\n"
        "test %r9, %r9\n"
        "jnz 1b\n"
        "4:\n"
        PUSH("rax, rcx, rdx, rsi, rdi, r8, rbp")
        ".cfi_offset %rbp, -232 - \\extra\n"
        "mov 96(%rsp), %rdi\n"
        "mov 96 + \\extra(%rsp), %rsi\n"
        "lea 240 + \\extra(%rsp), %rdx\n"
        "mov %rbp, %rcx\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "and $-16, %rsp\n"
        "call counters_count_slowly\n"
        "mov %rbp, %rsp\n"
        ".cfi_def_cfa_register %rsp\n"
        POP("rbp")
        ".cfi_restore %rbp\n"
        POP("r8, rdi, rsi, rdx, rcx, rax")
        "jmp 2b\n"
        ".cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        ".pushsection .text\n"
        "define_handler count_entry, 0\n"
        "define_handler count_target_entry, 8\n"
        ".popsection");
// clang-format on

#define WITHOUT_VECTORS __attribute__((target("general-regs-only")))

/* A virtual machine takes microseconds to answer. */
static WITHOUT_VECTORS bool has_xsave(void)
{
    static _Atomic unsigned features;
    if (!features) {
        unsigned eax, ebx, ecx, edx;
        __cpuid(1, eax, ebx, ecx, edx);
        features = ecx;
    }
    return features & bit_OSXSAVE;
}

/* The agent has no AVX instructions, but a libc that was built for a newer processor does. */
WITHOUT_VECTORS void call_keeping_vectors(void (*work)(void *), void *argument)
{
    enum { UP_TO_AVX512 = 0xe7 }; /* x87, SSE, AVX, and the three parts of AVX-512 */
    struct {
        _Alignas(64) uint8_t legacy[512];
        volatile uint64_t header[8];
        uint8_t extended[2112];
    } state;
    if (!has_xsave()) {
        __asm__ volatile("fxsave64 %0" : "=m"(state));
        work(argument);
        __asm__ volatile("fxrstor64 %0" : : "m"(state));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(state.header); i++)
        state.header[i] = 0;
    __asm__ volatile("xsave64 %0" : "+m"(state) : "a"(UP_TO_AVX512), "d"(0));
    work(argument);
    __asm__ volatile("xrstor64 %0" : : "m"(state), "a"(UP_TO_AVX512), "d"(0));
}

#else

/* No plan has a patch for another processor. */

void count_entry(void)
{
    __builtin_trap();
}

void count_target_entry(void)
{
    __builtin_trap();
}

void call_keeping_vectors(void (*work)(void *), void *argument)
{
    work(argument);
}

#endif
