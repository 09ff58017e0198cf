#include "unwind/instructions.h"

#if defined(__x86_64__)

#include "unwind/frames.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum { CALL = 0xe8, PUSH = 0x50, POP = 0x58, RETURN = 0xc3, HALT = 0xf4 };
enum { NUMBER_OF_SP = 4, NUMBER_OF_FP = 5 }; /* in an instruction */

static struct cursor code_after(const struct instructions *code)
{
    return (struct cursor){code->after, code->after + sizeof code->after, false};
}

/* Whether the `size` bytes are `call *OPERAND`. */
static bool is_indirect_call(const uint8_t *bytes, size_t size)
{
    unsigned mode = bytes[1] >> 6, base = bytes[1] & 7;
    bool has_index = mode != 3 && base == 4;
    if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2 || (has_index && size < 3))
        return false;
    bool is_far = mode == 2 || (mode == 0 && (has_index ? bytes[2] & 7 : base) == 5);
    return size == 2u + has_index + (is_far ? 4 : mode == 1);
}

bool instructions_follow_indirect_call(const struct instructions *code)
{
    for (size_t size = 2; size < sizeof code->before; size++)
        if (is_indirect_call(code->before + sizeof code->before - size, size))
            return true;
    return false;
}

bool instructions_follow_call(const struct instructions *code)
{
    return code->before[sizeof code->before - CALL_SIZE] == CALL ||
           instructions_follow_indirect_call(code);
}

bool instructions_exit(const struct instructions *code)
{
    struct cursor next = code_after(code);
    cursor_skip_if(&next, ENDBR64);
    cursor_skip_if(&next, "\x48");
    cursor_skip_if(&next, "\x31\xff"); /* xor %edi,%edi */
    if (cursor_skip_if(&next, "\xe8"))
        cursor_skip(&next, CALL_SIZE - 1);
    return cursor_skip_if(&next, "\x0f\x0b") /* ud2 */ || cursor_byte(&next) == HALT;
}

/* Follows an instruction that leaves the caller's registers alone. False for any other. */
static bool follow_plain(struct cursor *code, int64_t *moved)
{
    if (cursor_skip_if(code, "\x48\x83\xc4")) /* add $N,%rsp */
        *moved += cursor_signed(code, 1);
    else if (cursor_skip_if(code, "\x48\x81\xc4"))
        *moved += cursor_signed(code, 4);
    else if (cursor_skip_if(code, "\x48\x83\xec")) /* sub $N,%rsp */
        *moved -= cursor_signed(code, 1);
    else
        return cursor_skip_if(code, ENDBR64) || cursor_skip_if(code, "\x48\x89\xe5") /* sp to fp */;
    return true;
}

unwind_rule instructions_rule(const struct instructions *code)
{
    struct cursor next = code_after(code);
    int64_t moved = 0, fp_slot = -1; /* both from the stack pointer as it is now */
    for (;;) {
        if (follow_plain(&next, &moved))
            continue;
        bool is_extended = cursor_skip_if(&next, "\x41");
        uint8_t byte = cursor_byte(&next), operation = byte & ~7;
        if (byte == RETURN && !next.failed)
            break;
        if (operation == PUSH) {
            moved -= 8;
        } else if (operation == POP && (is_extended || byte != POP + NUMBER_OF_SP)) {
            fp_slot = !is_extended && byte == POP + NUMBER_OF_FP ? moved : fp_slot;
            moved += 8;
        } else if (is_extended || byte != 0xff || (cursor_byte(&next) & ~7) != 0xd0) {
            return RULE_UNKNOWN; /* not even a trampoline's call through a register */
        }
    }
    if (moved < 0 || moved > INT32_MAX - 8 || fp_slot >= moved)
        return RULE_UNKNOWN;
    struct cfi_row row = {
        .cfa = {CFI_IN_REGISTER, .source = UNWIND_SP, .offset = (int32_t)moved + 8}};
    row.registers[UNWIND_PC] = (struct cfi_rule){CFI_AT_OFFSET, .offset = -8};
    if (fp_slot >= 0)
        row.registers[UNWIND_FP] =
            (struct cfi_rule){CFI_AT_OFFSET, .offset = (int32_t)fp_slot - row.cfa.offset};
    unwind_rule rule = frames_reduce(&row);
    return rule == RULE_COMPLEX ? RULE_UNKNOWN : rule;
}

uint64_t instructions_call_target(const uint8_t *bytes, uint64_t address)
{
    struct cursor call = {bytes, bytes + CALL_SIZE, false};
    return cursor_byte(&call) == CALL ? address + CALL_SIZE + (uint64_t)cursor_signed(&call, 4) : 0;
}

struct cursor instructions_of_cancel_point(void)
{
    static const uint8_t moves[] = {0x49, 0x89, 0xfb, 0x48, 0x89, 0xf0, 0x48, 0x89, 0xd7,
                                    0x48, 0x89, 0xce, 0x4c, 0x89, 0xc2, 0x4d, 0x89, 0xca};
    return (struct cursor){moves, moves + sizeof moves, false};
}

#endif
