#include "unwind/instructions.h"

#if defined(__aarch64__)

static uint32_t instruction_at(const uint8_t *bytes)
{
    uint32_t instruction;
    memcpy(&instruction, bytes, sizeof instruction);
    return instruction;
}

static bool is_direct_call(uint32_t instruction)
{
    return instruction >> 26 == 0x25;
}

bool instructions_follow_indirect_call(const struct instructions *code)
{
    /* blr, with or without authentication */
    return (instruction_at(code->before + sizeof code->before - 4) & 0xfefff000) == 0xd63f0000;
}

bool instructions_follow_call(const struct instructions *code)
{
    return is_direct_call(instruction_at(code->before + sizeof code->before - 4)) ||
           instructions_follow_indirect_call(code);
}

bool instructions_exit(const struct instructions *code)
{
    return instruction_at(code->after) == 0xd2800000 /* mov x0, #0 */ &&
           is_direct_call(instruction_at(code->after + 4));
}

/* A trampoline has to save the link register here, and saves a frame pointer along with it. */
unwind_rule instructions_rule(const struct instructions *code)
{
    (void)code;
    return RULE_UNKNOWN;
}

uint64_t instructions_call_target(const uint8_t *bytes, uint64_t address)
{
    uint32_t instruction = instruction_at(bytes);
    return is_direct_call(instruction) ? address + (uint64_t)((int32_t)(instruction << 6) >> 4) : 0;
}

struct cursor instructions_of_cancel_point(void)
{
    static const uint32_t moves[] = {0xaa0103e8, 0xaa0203e0, 0xaa0303e1, 0xaa0403e2,
                                     0xaa0503e3, 0xaa0603e4, 0xaa0703e5};
    return (struct cursor){(const uint8_t *)moves, (const uint8_t *)moves + sizeof moves, false};
}

#endif
