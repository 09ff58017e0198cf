#include "unwind/frames.h"

#if defined(__x86_64__)

#include "unwind/expression.h"

static bool fits(int64_t bytes, unsigned bits)
{
    return bytes > 0 && bytes % 8 == 0 && bytes / 8 < 1 << bits;
}

/* Whether the expression is fp + *offset, and then a load if `loads`. */
static bool is_fp_expression(struct cursor code, bool loads, int64_t *offset)
{
    if (cursor_byte(&code) != DW_OP_breg0 + UNWIND_FP)
        return false;
    *offset = cursor_sleb128(&code);
    return (!loads || cursor_byte(&code) == DW_OP_deref) && code.at == code.end && !code.failed;
}

/* GCC's frame for a function that both aligns its stack and moves it. */
static unwind_rule reduce_realigned(const struct cfi_row *row)
{
    struct cfi_rule fp = row->registers[UNWIND_FP];
    int64_t cfa_offset, fp_offset;
    if (fp.kind == CFI_AT_EXPRESSION &&
        is_fp_expression(cfi_expression(row, fp), false, &fp_offset) && fp_offset == 0 &&
        is_fp_expression(cfi_expression(row, row->cfa), true, &cfa_offset) &&
        cfa_offset > INT32_MIN && fits(-cfa_offset, RULE_OFFSET_BITS))
        return RULE_MAKE(RULE_REALIGNED, -cfa_offset, 0);
    return RULE_COMPLEX;
}

unwind_rule frames_reduce(const struct cfi_row *row)
{
    struct cfi_rule pc = row->registers[UNWIND_PC], fp = row->registers[UNWIND_FP];
    if (pc.kind != CFI_AT_OFFSET || pc.offset != -8)
        return RULE_COMPLEX;
    if (row->cfa.kind == CFI_IS_EXPRESSION)
        return reduce_realigned(row);

    int64_t fp_distance = fp.kind == CFI_AT_OFFSET ? -(int64_t)fp.offset : 0;
    if ((fp.kind != CFI_SAME && !fits(fp_distance, RULE_FP_BITS)) ||
        (row->cfa.source != UNWIND_SP && row->cfa.source != UNWIND_FP) ||
        !fits(row->cfa.offset, RULE_OFFSET_BITS))
        return RULE_COMPLEX;
    return RULE_MAKE(row->cfa.source == UNWIND_SP ? RULE_FROM_SP : RULE_FROM_FP, row->cfa.offset,
                     fp_distance);
}

/* A function with a frame saves the frame pointer first, and keeps it across a switch of stacks. */
unwind_rule frames_of_go(struct go_frame frame)
{
    if (frame.kind == GO_FRAME_SWITCH)
        return RULE_OTHER_STACK;
    return fits(frame.size + 8L, RULE_OFFSET_BITS)
               ? RULE_MAKE(RULE_FROM_SP, frame.size + 8, frame.size ? 16 : 0)
               : RULE_FRAME_POINTER;
}

/* glibc's own code returns from handlers, and has tables. */
bool rule_is_signal_return(const struct unwind_memory *code, uint64_t return_address)
{
    (void)code;
    (void)return_address;
    return false;
}

bool frames_signal_row(struct cfi_row *row)
{
    (void)row;
    return false;
}

bool frames_step(unwind_rule rule, const struct unwind_memory *memory,
                 struct unwind_registers *registers, bool sp_is_exact)
{
    (void)sp_is_exact; /* a frame pointer gives the CFA */
    uint64_t *value = registers->value, cfa, fp_slot;
    enum rule_kind kind = rule_kind(rule);
    if (kind != RULE_FROM_SP && !unwind_knows(registers, UNWIND_FP))
        return false;
    if (kind == RULE_REALIGNED) {
        fp_slot = value[UNWIND_FP];
        if (!unwind_read(memory, fp_slot - rule_offset(rule), &cfa))
            return false;
    } else {
        cfa = value[kind == RULE_FROM_SP ? UNWIND_SP : UNWIND_FP] + rule_offset(rule);
        fp_slot = rule_fp_distance(rule) ? cfa - rule_fp_distance(rule) : 0;
    }
    if (cfa <= value[UNWIND_SP] || !unwind_read(memory, cfa - 8, &value[UNWIND_PC]))
        return false;

    /* In an epilogue the table still names the slot of a frame pointer that has been popped. */
    registers->known &= UNWIND_ESSENTIAL | UNWIND_BIT(UNWIND_FP);
    if (fp_slot >= value[UNWIND_SP]) {
        if (!unwind_read(memory, fp_slot, &value[UNWIND_FP]))
            return false;
        registers->known |= UNWIND_BIT(UNWIND_FP);
    }
    value[UNWIND_SP] = cfa;
    return true;
}

bool frames_first_return(const struct unwind_memory *memory,
                         const struct unwind_registers *registers, uint64_t *return_address)
{
    return unwind_read(memory, registers->value[UNWIND_SP], return_address);
}

#endif
