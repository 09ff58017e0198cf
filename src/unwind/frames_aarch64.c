#include "unwind/frames.h"

#if defined(__aarch64__)

#include <signal.h>

enum { PLACE_LIMIT = 8 << RULE_PLACE_BITS, OFFSET_LIMIT = 16 << RULE_OFFSET_BITS };

unwind_rule frames_reduce(const struct cfi_row *row)
{
    struct cfi_rule cfa = row->cfa, pc = row->registers[UNWIND_PC], fp = row->registers[UNWIND_FP];
    if (cfa.kind != CFI_IN_REGISTER || (cfa.source != UNWIND_SP && cfa.source != UNWIND_FP) ||
        cfa.offset < 0 || cfa.offset >= OFFSET_LIMIT || cfa.offset % 16)
        return RULE_COMPLEX;
    unwind_rule rule = (cfa.source == UNWIND_SP ? RULE_FROM_SP : RULE_FROM_FP) |
                       (unwind_rule)cfa.offset / 16 << RULE_OFFSET_SHIFT;
    if (pc.kind == CFI_IN_REGISTER && pc.source == UNWIND_LINK && fp.kind == CFI_SAME)
        return rule;

    if (pc.kind != CFI_AT_OFFSET || pc.offset >= 0 || pc.offset < -cfa.offset || pc.offset % 8)
        return RULE_COMPLEX;
    if (fp.kind == CFI_AT_OFFSET && fp.offset == pc.offset - 8)
        rule |= RULE_SAVES_FP;
    else if (fp.kind != CFI_SAME)
        return RULE_COMPLEX;
    unsigned from_top = (unsigned)-pc.offset, from_bottom = (unsigned)(cfa.offset + pc.offset);
    if (from_top < PLACE_LIMIT)
        return rule | from_top / 8 << RULE_PLACE_SHIFT;
    if (from_bottom < PLACE_LIMIT)
        return rule | RULE_FROM_BOTTOM | from_bottom / 8 << RULE_PLACE_SHIFT;
    return RULE_COMPLEX;
}

/* The return address is the lowest word of a frame. A switch of stacks loses the frame pointer. */
unwind_rule frames_of_go(struct go_frame frame)
{
    struct cfi_row row = {.cfa = {CFI_IN_REGISTER, .source = UNWIND_SP, .offset = frame.size}};
    row.registers[UNWIND_PC] = frame.size
                                   ? (struct cfi_rule){CFI_AT_OFFSET, .offset = -frame.size}
                                   : (struct cfi_rule){CFI_IN_REGISTER, .source = UNWIND_LINK};
    return frame.kind == GO_FRAME_SWITCH ? RULE_COMPLEX : frames_reduce(&row);
}

static bool is_instruction(const struct unwind_memory *code, uint64_t address, uint32_t wanted)
{
    uint64_t word;
    return unwind_read(code, address & ~7ul, &word) &&
           (uint32_t)(word >> address % 8 * 8) == wanted;
}

static bool is_sigreturn(const struct unwind_memory *code, uint64_t address)
{
    return is_instruction(code, address, 0xd2801168) &&   /* mov x8, #__NR_rt_sigreturn */
           is_instruction(code, address + 4, 0xd4000001); /* svc #0 */
}

/* The vDSO has no table for it, or one that names only two registers. The kernel keeps these two
 * instructions as they are for the sake of unwinders. */
bool rule_is_signal_return(const struct unwind_memory *code, uint64_t return_address)
{
    uint64_t address = return_address & ~3ul;
    bool is_interrupted = address != return_address;
    return is_sigreturn(code, address) || (is_interrupted && is_sigreturn(code, address - 4));
}

/* The kernel's frame is a siginfo_t and a ucontext_t, which holds x0 to x30, sp and pc in a row. */
bool frames_signal_row(struct cfi_row *row)
{
    *row = (struct cfi_row){{CFI_IN_REGISTER, .source = UNWIND_SP}, .is_signal_frame = true};
    int32_t first = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    for (int32_t number = 0; number < UNWIND_REGISTERS; number++)
        row->registers[number] = (struct cfi_rule){CFI_AT_OFFSET, .offset = first + 8 * number};
    return true;
}

static bool read_link(const struct unwind_registers *registers, uint64_t *return_address)
{
    if (!unwind_knows(registers, UNWIND_LINK))
        return false;
    *return_address = unwind_strip(registers->value[UNWIND_LINK]);
    return true;
}

bool frames_step(unwind_rule rule, const struct unwind_memory *memory,
                 struct unwind_registers *registers, bool sp_is_exact)
{
    uint64_t *value = registers->value, sp = value[UNWIND_SP], cfa;
    uint64_t slot_distance = rule_slot_distance(rule), fp_distance = rule_fp_distance(rule);
    enum rule_kind kind = rule_kind(rule);
    if (kind == RULE_FROM_SP && sp_is_exact) {
        cfa = sp + rule_offset(rule);
    } else if (!unwind_knows(registers, UNWIND_FP) || value[UNWIND_FP] < sp) {
        return false;
    } else if (kind == RULE_FROM_FP) {
        cfa = value[UNWIND_FP] + rule_offset(rule);
    } else if (kind == RULE_RECORD) {
        slot_distance = 8;
        fp_distance = 16;
        cfa = value[UNWIND_FP] + fp_distance;
    } else {
        /* GCC's tables count from sp even in a function that points fp at its saved pair. */
        cfa = value[UNWIND_FP] + fp_distance;
        if (!fp_distance || cfa < sp + rule_offset(rule))
            return false;
    }

    uint64_t pc, fp = value[UNWIND_FP];
    if (cfa < sp + slot_distance ||
        !(slot_distance ? unwind_read(memory, cfa - slot_distance, &pc)
                        : read_link(registers, &pc)) ||
        (fp_distance && !unwind_read(memory, cfa - fp_distance, &fp)))
        return false;
    registers->known &= UNWIND_ESSENTIAL | UNWIND_BIT(UNWIND_FP);
    registers->known |= fp_distance ? UNWIND_BIT(UNWIND_FP) : 0;
    value[UNWIND_PC] = unwind_strip(pc);
    value[UNWIND_SP] = cfa;
    value[UNWIND_FP] = fp;
    return true;
}

bool frames_first_return(const struct unwind_memory *memory,
                         const struct unwind_registers *registers, uint64_t *return_address)
{
    uint64_t saved;
    if (!read_link(registers, return_address))
        return false;
    return !unwind_knows(registers, UNWIND_FP) ||
           !unwind_read(memory, registers->value[UNWIND_FP] + 8, &saved) ||
           unwind_strip(saved) != *return_address;
}

#endif
