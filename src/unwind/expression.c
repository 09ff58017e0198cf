#include "unwind/expression.h"

enum {
    DW_OP_const1u = 0x08, /* then const1s, const2u, ... const8s */
    DW_OP_const8s = 0x0f,
    DW_OP_constu = 0x10,
    DW_OP_consts = 0x11,
    DW_OP_dup = 0x12,
    DW_OP_drop = 0x13,
    DW_OP_swap = 0x16,
    DW_OP_and = 0x1a,
    DW_OP_minus = 0x1c,
    DW_OP_mul = 0x1e,
    DW_OP_or = 0x21,
    DW_OP_plus = 0x22,
    DW_OP_plus_uconst = 0x23,
    DW_OP_shl = 0x24,
    DW_OP_shr = 0x25,
    DW_OP_xor = 0x27,
    DW_OP_eq = 0x29,
    DW_OP_ge = 0x2a,
    DW_OP_gt = 0x2b,
    DW_OP_le = 0x2c,
    DW_OP_lt = 0x2d,
    DW_OP_ne = 0x2e,
    DW_OP_lit0 = 0x30,
    DW_OP_lit31 = 0x4f,
    DW_OP_nop = 0x96,
};

enum { MAX_VALUES = 8 };

struct machine {
    struct cursor code; /* `failed` stands for every kind of failure */
    uint64_t values[MAX_VALUES];
    unsigned count;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->count < MAX_VALUES)
        machine->values[machine->count++] = value;
    else
        machine->code.failed = true;
}

static uint64_t pop(struct machine *machine)
{
    machine->code.failed |= !machine->count;
    return machine->count ? machine->values[--machine->count] : 0;
}

static uint64_t combine(struct machine *machine, uint8_t operation)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (operation) {
    case DW_OP_and:
        return left & right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_or:
        return left | right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_swap:
        push(machine, right);
        return left;
    default:
        machine->code.failed = true;
        return 0;
    }
}

static void execute(struct machine *machine, const struct unwind_registers *registers,
                    const struct unwind_memory *memory)
{
    struct cursor *code = &machine->code;
    uint8_t operation = cursor_byte(code);
    uint64_t value = 0;
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        push(machine, operation - DW_OP_lit0);
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31 &&
               operation < DW_OP_breg0 + UNWIND_REGISTERS) {
        unsigned number = operation - DW_OP_breg0;
        code->failed |= !(registers->known >> number & 1);
        push(machine, registers->value[number] + (uint64_t)cursor_sleb128(code));
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        size_t size = 1u << (operation - DW_OP_const1u) / 2;
        push(machine,
             operation & 1 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size));
    } else if (operation == DW_OP_constu || operation == DW_OP_consts) {
        push(machine, cursor_leb128(code, operation == DW_OP_consts));
    } else if (operation == DW_OP_plus_uconst) {
        value = pop(machine);
        push(machine, value + cursor_uleb128(code));
    } else if (operation == DW_OP_deref) {
        code->failed |= !unwind_read(memory, pop(machine), &value);
        push(machine, value);
    } else if (operation == DW_OP_dup) {
        value = pop(machine);
        push(machine, value);
        push(machine, value);
    } else if (operation == DW_OP_drop) {
        pop(machine);
    } else if (operation != DW_OP_nop) {
        push(machine, combine(machine, operation));
    }
}

bool expression_evaluate(struct cursor code, const uint64_t *cfa,
                         const struct unwind_registers *registers,
                         const struct unwind_memory *memory, uint64_t *result)
{
    struct machine machine = {.code = code};
    if (cfa)
        push(&machine, *cfa);
    while (machine.code.at < machine.code.end && !machine.code.failed)
        execute(&machine, registers, memory);
    *result = pop(&machine);
    return !machine.code.failed;
}
