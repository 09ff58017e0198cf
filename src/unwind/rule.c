#include "unwind/rule.h"

#include "unwind/cfi.h"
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

static unwind_rule reduce(const struct cfi_row *row)
{
    struct cfi_rule pc = row->registers[UNWIND_PC], fp = row->registers[UNWIND_FP];
    if (pc.kind == CFI_UNDEFINED)
        return RULE_ROOT;
    if (row->is_signal_frame || pc.kind != CFI_AT_OFFSET || pc.offset != -8 ||
        row->registers[UNWIND_SP].kind != CFI_SAME)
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

unwind_rule rule_from_tables(const struct unwind_tables *tables, uint64_t return_address)
{
    struct unwind_function function;
    struct cfi_row row;
    if (!eh_frame_find(tables, return_address - 1, &function))
        return eh_frame_find(tables, return_address, &function) ? RULE_PLANTED : RULE_UNKNOWN;
    return cfi_row_at(&function, return_address - 1, &row) ? reduce(&row) : RULE_COMPLEX;
}

unwind_rule rule_learn(const struct rule_source *source, uint64_t return_address)
{
    uint64_t tag = return_address >> RULE_CACHE_INDEX_BITS;
    if (!tag || tag >> (64 - RULE_BITS))
        return RULE_UNKNOWN;
    unwind_rule rule = source->find_rule(source->context, return_address);
    _Atomic uint64_t *set = rule_cache_set(source->cache, return_address);
    atomic_store_explicit(&set[1], atomic_load_explicit(&set[0], memory_order_acquire),
                          memory_order_release);
    atomic_store_explicit(&set[0], tag << RULE_BITS | rule, memory_order_release);
    return rule;
}

void rule_cache_clear(struct rule_cache *cache)
{
    for (size_t set = 0; set < 1 << RULE_CACHE_INDEX_BITS; set++)
        for (size_t way = 0; way < 2; way++)
            if (atomic_load_explicit(&cache->sets[set][way], memory_order_relaxed))
                atomic_store_explicit(&cache->sets[set][way], 0, memory_order_relaxed);
}
