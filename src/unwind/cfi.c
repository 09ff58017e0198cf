#include "unwind/cfi.h"

enum {
    /* These three hold an operand in their low six bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,

    DW_CFA_nop = 0x00,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_undefined = 0x07,
    DW_CFA_same_value = 0x08,
    DW_CFA_register = 0x09,
    DW_CFA_remember_state = 0x0a,
    DW_CFA_restore_state = 0x0b,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_def_cfa_register = 0x0d,
    DW_CFA_def_cfa_offset = 0x0e,
    DW_CFA_def_cfa_expression = 0x0f,
    DW_CFA_expression = 0x10,
    DW_CFA_offset_extended_sf = 0x11,
    DW_CFA_def_cfa_sf = 0x12,
    DW_CFA_def_cfa_offset_sf = 0x13,
    DW_CFA_val_offset = 0x14,
    DW_CFA_val_offset_sf = 0x15,
    DW_CFA_val_expression = 0x16,
    DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    DW_CFA_GNU_negative_offset_extended = 0x2f,
};

enum { MAX_REMEMBERED = 3 }; /* compilers nest one deep */

struct machine {
    const struct unwind_function *function;
    struct cursor code;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    struct cfi_row remembered[MAX_REMEMBERED];
    unsigned remembered_count;
    /* Assembly code goes back from an expression by naming only the register or the offset. */
    uint8_t cfa_register;
    int32_t cfa_offset;
};

static int32_t narrow(struct machine *machine, int64_t value)
{
    machine->code.failed |= value != (int32_t)value;
    return (int32_t)value;
}

static int32_t read_scaled(struct machine *machine, bool is_signed)
{
    uint64_t factor = cursor_leb128(&machine->code, is_signed);
    return narrow(machine, (int64_t)(factor * (uint64_t)machine->function->data_scale));
}

static uint8_t read_source(struct machine *machine)
{
    uint64_t number = cursor_uleb128(&machine->code);
    return (uint8_t)(number < UNWIND_REGISTERS ? number : UNWIND_REGISTERS);
}

static struct cfi_rule read_expression(struct machine *machine, enum cfi_kind kind)
{
    uint64_t size = cursor_uleb128(&machine->code);
    int32_t position = narrow(machine, machine->code.at - machine->row->expressions);
    cursor_skip(&machine->code, size);
    machine->code.failed |= size > UINT16_MAX;
    return (struct cfi_rule){.kind = kind, .expression_size = (uint16_t)size, .offset = position};
}

/* The rule that `operation` gives to register `number`. */
static struct cfi_rule read_register_rule(struct machine *machine, uint8_t operation,
                                          uint64_t number)
{
    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct cfi_rule){
            CFI_AT_OFFSET, .offset = read_scaled(machine, operation == DW_CFA_offset_extended_sf)};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct cfi_rule){CFI_AT_OFFSET,
                                 .offset = narrow(machine, -(int64_t)read_scaled(machine, false))};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct cfi_rule){CFI_IS_OFFSET,
                                 .offset = read_scaled(machine, operation == DW_CFA_val_offset_sf)};
    case DW_CFA_restore_extended:
        return machine->initial.registers[number < UNWIND_REGISTERS ? number : 0];
    case DW_CFA_undefined:
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    case DW_CFA_same_value:
        return (struct cfi_rule){.kind = CFI_SAME};
    case DW_CFA_register:
        return (struct cfi_rule){CFI_IN_REGISTER, .source = read_source(machine)};
    case DW_CFA_expression:
        return read_expression(machine, CFI_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(machine, CFI_IS_EXPRESSION);
    default:
        machine->code.failed = true;
        return (struct cfi_rule){0};
    }
}

static void set_register(struct machine *machine, uint8_t operation, uint64_t number)
{
    struct cfi_rule rule = read_register_rule(machine, operation, number);
    if (number < UNWIND_REGISTERS)
        machine->row->registers[number] = rule;
}

static void set_cfa(struct machine *machine, uint8_t operation)
{
    bool names_register =
        operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf;
    if (names_register)
        machine->cfa_register = read_source(machine);
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        machine->cfa_offset = narrow(machine, (int64_t)cursor_uleb128(&machine->code));
    else if (operation != DW_CFA_def_cfa_register)
        machine->cfa_offset = read_scaled(machine, true);
    if (names_register || machine->row->cfa.kind == CFI_IN_REGISTER)
        machine->row->cfa = (struct cfi_rule){CFI_IN_REGISTER, .source = machine->cfa_register,
                                              .offset = machine->cfa_offset};
}

static void restore_state(struct machine *machine)
{
    if (!machine->remembered_count) {
        machine->code.failed = true;
        return;
    }
    *machine->row = machine->remembered[--machine->remembered_count];
    if (machine->row->cfa.kind == CFI_IN_REGISTER) {
        machine->cfa_register = machine->row->cfa.source;
        machine->cfa_offset = machine->row->cfa.offset;
    }
}

static void execute(struct machine *machine)
{
    struct cursor *code = &machine->code;
    uint8_t byte = cursor_byte(code), operand = byte & 0x3f;
    uint8_t operation = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped, signed or not */
    case DW_CFA_AARCH64_negate_ra_state_with_pc:
        break;
    case DW_CFA_advance_loc:
        machine->location += operand * machine->function->code_scale;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += cursor_unsigned(code, 1u << (operation - DW_CFA_advance_loc1)) *
                             machine->function->code_scale;
        break;
    case DW_CFA_offset:
        set_register(machine, DW_CFA_offset_extended, operand);
        break;
    case DW_CFA_restore:
        set_register(machine, DW_CFA_restore_extended, operand);
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count < MAX_REMEMBERED)
            machine->remembered[machine->remembered_count++] = *machine->row;
        else
            code->failed = true;
        break;
    case DW_CFA_restore_state:
        restore_state(machine);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        set_cfa(machine, operation);
        break;
    case DW_CFA_def_cfa_expression:
        machine->row->cfa = read_expression(machine, CFI_IS_EXPRESSION);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        break;
    default:
        set_register(machine, operation, cursor_uleb128(code));
    }
}

static bool run(struct machine *machine, struct cursor code, uint64_t address)
{
    machine->code = code;
    while (machine->code.at < machine->code.end && machine->location <= address &&
           !machine->code.failed)
        execute(machine);
    return !machine->code.failed;
}

/* Where the return address travels in an ordinary register. */
static void follow_link(struct cfi_row *row, uint8_t link)
{
    struct cfi_rule rule = row->registers[link];
    row->registers[UNWIND_PC] =
        rule.kind == CFI_SAME ? (struct cfi_rule){CFI_IN_REGISTER, .source = link} : rule;
    /* glibc's table for lazy binding on AArch64 leaves out the two words that the PLT pushed, of
     * which the return address is the second. */
    if (rule.kind == CFI_AT_OFFSET && rule.offset == 8 && !row->is_signal_frame)
        row->registers[UNWIND_SP] = (struct cfi_rule){CFI_IS_OFFSET, .offset = 16};
}

bool cfi_row_at(const struct unwind_function *function, uint64_t address, struct cfi_row *row)
{
    *row = (struct cfi_row){.expressions = function->program.at,
                            .is_signal_frame = function->is_signal_frame};
    struct machine machine = {.function = function, .location = function->start, .row = row};
    if (function->return_register >= UNWIND_REGISTERS ||
        !run(&machine, function->common_program, address))
        return false;
    machine.initial = *row;
    if (!run(&machine, function->program, address))
        return false;
    if (function->return_register != UNWIND_PC)
        follow_link(row, function->return_register);
    return row->cfa.kind != CFI_SAME;
}
