/* Runs a function's call frame instructions (DWARF 5, section 6.4) up to one address.
 * The CFA is the stack pointer that the caller had before its call. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/tables/eh_frame.h"

enum cfi_kind {
    CFI_SAME,          /* the register is unchanged */
    CFI_UNDEFINED,     /* it is lost; for the return address, this is the root */
    CFI_AT_OFFSET,     /* it is saved at CFA + offset */
    CFI_IS_OFFSET,     /* it is CFA + offset */
    CFI_IN_REGISTER,   /* it is `source` + offset */
    CFI_AT_EXPRESSION, /* it is saved where the expression says */
    CFI_IS_EXPRESSION,
};

/* Small, since rows live on the stacks of profiled threads. */
struct cfi_rule {
    uint8_t kind;
    uint8_t source;
    uint16_t expression_size;
    int32_t offset; /* for an expression, its position from the row's `expressions` */
};

struct cfi_row {
    struct cfi_rule cfa;                         /* CFI_IN_REGISTER or CFI_IS_EXPRESSION */
    struct cfi_rule registers[UNWIND_REGISTERS]; /* UNWIND_PC is the return address */
    const uint8_t *expressions;
    bool is_signal_frame;
};

bool cfi_row_at(const struct unwind_function *function, uint64_t address, struct cfi_row *row);

static inline struct cursor cfi_expression(const struct cfi_row *row, struct cfi_rule rule)
{
    const uint8_t *start = row->expressions + rule.offset;
    return (struct cursor){start, start + rule.expression_size, false};
}
