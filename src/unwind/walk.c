#include "unwind/walk.h"

#include "unwind/expression.h"
#include "unwind/frames.h"
#include "wire/patch/trampoline.h"

enum { MAX_SKIPPED = 64 };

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
        if (!unwind_knows(registers, rule.source))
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
    caller.known &= ~UNWIND_BIT(UNWIND_PC);
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        if (row->registers[number].kind == CFI_SAME)
            continue;
        caller.known &= ~UNWIND_BIT(number);
        if (recover(row, row->registers[number], &cfa, registers, memory, &caller.value[number]))
            caller.known |= UNWIND_BIT(number);
    }
    caller.value[UNWIND_PC] = unwind_strip(caller.value[UNWIND_PC]);
#if UNWIND_HAS_LINK_REGISTER
    if (!row->is_signal_frame) /* the call overwrote it */
        caller.known &= ~UNWIND_BIT(UNWIND_LINK);
#endif
    *registers = caller;
    return (caller.known & UNWIND_ESSENTIAL) == UNWIND_ESSENTIAL;
}

static bool find_function(const struct rule_source *rules, uint64_t address,
                          struct unwind_function *function)
{
    struct unwind_tables tables;
    return rules->find_tables(rules->context, address + 1, &tables) &&
           eh_frame_find(&tables, address, function);
}

static bool find_row(const struct rule_source *rules, uint64_t return_address, struct cfi_row *row)
{
    struct unwind_function function;
    return find_function(rules, return_address - 1, &function) &&
           cfi_row_at(&function, return_address - 1, row);
}

/* The rule for code that was interrupted at `*return_address` - 1, if `rule` may be only a guess.
 */
static unwind_rule check_guess(const struct walk *walk, const struct unwind_registers *registers,
                               unwind_rule rule, uint64_t *return_address)
{
    const struct rule_source *rules = walk->rules;
    struct unwind_tables tables;
    struct unwind_function function;
    uint64_t pc = *return_address - 1, top;
    bool is_in_module = rules->find_tables(rules->context, pc + 1, &tables);
    if (is_in_module && eh_frame_find(&tables, pc, &function))
        return rule;
    /* A thread in the kernel is past its system call, and sigreturn's is the end of its function.
     */
    if (is_in_module && eh_frame_find(&tables, pc - 1, &function) && function.is_signal_frame)
        return rule_get(rules, --*return_address);
    unwind_rule proven = rule_from_interrupted_code(rules, pc);
    if (proven != RULE_UNKNOWN)
        return proven;
    /* Some linkers give PLT stubs no tables. Such code has no frame yet if it would then return to
     * code that has them. */
    bool is_frameless = is_in_module && frames_first_return(&walk->memory, registers, &top) &&
                        find_function(rules, top - 1, &function);
    return is_frameless ? RULE_FRAMELESS : rule;
}

/* Many libraries of fibers start one with 0 for a return address. A guessed frame proves nothing.
 */
static bool is_at_null_root(const struct walk *walk, const struct unwind_registers *registers)
{
    struct unwind_function function;
    return !registers->value[UNWIND_PC] && registers->value[UNWIND_SP] % 16 == 0 && walk->count &&
           find_function(walk->rules, walk->frames[walk->count - 1] - 1, &function);
}

static bool step_to_other_stack(const struct walk *walk, struct unwind_registers *registers)
{
    registers->value[UNWIND_SP] = 0; /* so that the caller's frame may lie anywhere */
    return frames_step(RULE_FRAME_POINTER, &walk->memory, registers, false);
}

/* A patch's trampoline is in no module, and says itself which function it stands for. */
static __attribute__((noinline)) bool leave_trampoline(const struct rule_source *rules,
                                                       struct unwind_registers *registers)
{
    struct trampoline copy;
    uint64_t *pc = &registers->value[UNWIND_PC];
    return rules->read_code &&
           rules->read_code(rules->context, *pc & -(uint64_t)sizeof copy, &copy, sizeof copy) &&
           trampoline_translate(&copy, pc, &registers->value[UNWIND_SP]);
}

enum walk_end walk_stack(struct walk *walk, struct unwind_registers *registers, bool interrupted)
{
    walk->count = 0;
    bool sp_is_exact = true;
    for (size_t skipped = 0;;) {
        uint64_t return_address = registers->value[UNWIND_PC] + interrupted;
        unwind_rule rule = rule_get(walk->rules, return_address);
        if (interrupted && rule == RULE_FRAME_POINTER && leave_trampoline(walk->rules, registers))
            rule = rule_get(walk->rules, return_address = registers->value[UNWIND_PC] + 1);
        if (interrupted && (rule == RULE_FRAME_POINTER || rule == RULE_PLANTED))
            rule = check_guess(walk, registers, rule, &return_address);
        enum rule_kind kind = rule_kind(rule);
        if (kind == RULE_UNKNOWN)
            return is_at_null_root(walk, registers) ? WALK_ROOT : WALK_BROKEN;

        struct cfi_row row;
        bool has_row = rule == RULE_SIGNAL_RETURN
                           ? frames_signal_row(&row)
                           : (kind == RULE_COMPLEX || (walk->every_register && sp_is_exact)) &&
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
            if (!sp_is_exact && row.cfa.source != UNWIND_FP)
                return WALK_BROKEN;
            if (!step_by_row(&row, &walk->memory, registers))
                return walk->every_register ? WALK_BROKEN : WALK_REGISTER_LOST;
        } else if (rule == RULE_OTHER_STACK) {
            if (!step_to_other_stack(walk, registers))
                return WALK_BROKEN;
        } else if (kind == RULE_COMPLEX ||
                   !frames_step(rule, &walk->memory, registers, sp_is_exact)) {
            return WALK_BROKEN;
        }
        sp_is_exact = kind != RULE_RECORD;
    }
}

enum walk_end walk_interrupted(struct walk *walk, const struct unwind_registers *first,
                               struct unwind_registers *last)
{
    walk->every_register = false;
    *last = *first;
    enum walk_end end = walk_stack(walk, last, true);
    if (end != WALK_REGISTER_LOST)
        return end;
    walk->every_register = true;
    *last = *first;
    return walk_stack(walk, last, true);
}

bool walk_plainly(struct walk *walk, struct unwind_registers *registers, uint64_t null_root,
                  enum walk_end *end)
{
    for (walk->count = 0; walk->count < walk->capacity;) {
        uint64_t return_address = registers->value[UNWIND_PC];
        unwind_rule rule = rule_get(walk->rules, return_address);
        enum rule_kind kind = rule_kind(rule);
        if (kind == RULE_COMPLEX || kind == RULE_RECORD)
            return false;
        if (!return_address && walk->count) {
            *end = WALK_ROOT;
            return walk->frames[walk->count - 1] == null_root;
        }
        *end = WALK_BROKEN;
        if (kind == RULE_UNKNOWN)
            return true;
        walk->frames[walk->count++] = return_address + (kind == RULE_PLANTED);
        if (kind == RULE_ROOT || kind == RULE_PLANTED)
            *end = WALK_ROOT;
        if (*end == WALK_ROOT || !frames_step(rule, &walk->memory, registers, true))
            return true;
    }
    *end = WALK_TOO_DEEP;
    return true;
}
