#include "unwind/walk.h"

#include "unwind/cfi.h"
#include "unwind/expression.h"

enum { ESSENTIAL = 1u << UNWIND_PC | 1u << UNWIND_SP, MAX_SKIPPED = 64 };

static bool is_known(const struct unwind_registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static bool step_by_rule(unwind_rule rule, const struct unwind_memory *memory,
                         struct unwind_registers *registers)
{
    uint64_t *value = registers->value, cfa, fp_slot;
    enum rule_kind kind = rule_kind(rule);
    if (kind != RULE_FROM_SP && !is_known(registers, UNWIND_FP))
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
    registers->known &= ESSENTIAL | 1u << UNWIND_FP;
    if (fp_slot >= value[UNWIND_SP]) {
        if (!unwind_read(memory, fp_slot, &value[UNWIND_FP]))
            return false;
        registers->known |= 1u << UNWIND_FP;
    }
    value[UNWIND_SP] = cfa;
    return true;
}

/* `cfa` is NULL when the rule is the CFA's own. */
static bool recover(const struct cfi_row *row, struct cfi_rule rule, const uint64_t *cfa,
                    const struct unwind_registers *registers, const struct unwind_memory *memory,
                    uint64_t *value)
{
    switch (rule.kind) {
    case CFI_AT_OFFSET:
        return cfa && unwind_read(memory, *cfa + (uint64_t)rule.offset, value);
    case CFI_IS_OFFSET:
        *value = cfa ? *cfa + (uint64_t)rule.offset : 0;
        return cfa;
    case CFI_IN_REGISTER:
        if (!is_known(registers, rule.source))
            return false;
        *value = registers->value[rule.source] + (uint64_t)rule.offset;
        return true;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        return expression_evaluate(cfi_expression(row, rule), cfa, registers, memory, value) &&
               (rule.kind == CFI_IS_EXPRESSION || unwind_read(memory, *value, value));
    default:
        return false;
    }
}

static bool step_by_row(const struct cfi_row *row, const struct unwind_memory *memory,
                        struct unwind_registers *registers)
{
    uint64_t cfa;
    if (!recover(row, row->cfa, NULL, registers, memory, &cfa))
        return false;
    struct unwind_registers caller = *registers;
    caller.value[UNWIND_SP] = cfa;
    caller.known &= ~(1u << UNWIND_PC);
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        if (row->registers[number].kind == CFI_SAME)
            continue;
        caller.known &= ~(1u << number);
        if (recover(row, row->registers[number], &cfa, registers, memory, &caller.value[number]))
            caller.known |= 1u << number;
    }
    *registers = caller;
    return (caller.known & ESSENTIAL) == ESSENTIAL;
}

static bool find_row(const struct rule_source *rules, uint64_t return_address, struct cfi_row *row)
{
    struct unwind_tables tables;
    struct unwind_function function;
    return rules->find_tables(rules->context, return_address, &tables) &&
           eh_frame_find(&tables, return_address - 1, &function) &&
           cfi_row_at(&function, return_address - 1, row);
}

/* Some linkers give PLT stubs no tables. Interrupted code without any has no frame yet if the word
 * on top of the stack returns to code that has them. */
static bool is_frameless(const struct walk *walk, const struct unwind_registers *registers)
{
    struct unwind_tables tables;
    struct unwind_function function;
    uint64_t pc = registers->value[UNWIND_PC], top;
    const struct rule_source *rules = walk->rules;
    return rules->find_tables(rules->context, pc + 1, &tables) &&
           !eh_frame_find(&tables, pc, &function) &&
           unwind_read(&walk->memory, registers->value[UNWIND_SP], &top) &&
           rules->find_tables(rules->context, top, &tables) &&
           eh_frame_find(&tables, top - 1, &function);
}

enum walk_end walk_stack(struct walk *walk, struct unwind_registers *registers, bool interrupted)
{
    walk->count = 0;
    for (size_t skipped = 0;;) {
        uint64_t return_address = registers->value[UNWIND_PC] + interrupted;
        unwind_rule rule = rule_get(walk->rules, return_address);
        if (interrupted && (rule == RULE_FRAME_POINTER || rule == RULE_PLANTED) &&
            is_frameless(walk, registers))
            rule = RULE_MAKE(RULE_FROM_SP, 8, 0);
        enum rule_kind kind = rule_kind(rule);
        if (kind == RULE_UNKNOWN)
            return WALK_BROKEN;

        struct cfi_row row;
        bool has_row = (kind == RULE_COMPLEX || walk->every_register) &&
                       find_row(walk->rules, return_address, &row);
        interrupted = has_row && row.is_signal_frame;

        if (walk->count == walk->capacity)
            return WALK_TOO_DEEP;
        if (walk->count || !walk->first_sp || registers->value[UNWIND_SP] == walk->first_sp)
            /* No call precedes a planted address or the kernel's signal trampoline. */
            walk->frames[walk->count++] = return_address + (kind == RULE_PLANTED || interrupted);
        else if (++skipped > MAX_SKIPPED)
            return WALK_BROKEN;

        if (kind == RULE_ROOT || kind == RULE_PLANTED)
            return WALK_ROOT;
        if (has_row) {
            if (!step_by_row(&row, &walk->memory, registers))
                return walk->every_register ? WALK_BROKEN : WALK_REGISTER_LOST;
        } else if (kind == RULE_COMPLEX || !step_by_rule(rule, &walk->memory, registers)) {
            return WALK_BROKEN;
        }
    }
}
