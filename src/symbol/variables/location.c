#include "symbol/variables/location.h"

#include <dwarf.h>
#include <sys/param.h>

enum { MAX_VALUES = 16 };

struct machine {
    const struct machine_state *state;
    Dwarf_Attribute attribute;
    uint64_t frame_base;
    bool uses_tls;

    /* Of the current piece. */
    uint64_t values[MAX_VALUES];
    size_t count;
    bool has_failed, is_value;
};

static void push(struct machine *machine, uint64_t value)
{
    machine->has_failed |= machine->count == MAX_VALUES;
    if (machine->count < MAX_VALUES)
        machine->values[machine->count++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->has_failed |= !machine->count;
    return machine->count ? machine->values[--machine->count] : 0;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    bool is_known = number < 64 && machine->state->known_registers >> number & 1;
    machine->has_failed |= !is_known;
    push(machine, is_known ? machine->state->registers[number] + offset : 0);
}

static void push_based(struct machine *machine, uint64_t base, uint64_t offset)
{
    machine->has_failed |= !base;
    push(machine, base + offset);
}

/* An entry of .debug_addr. */
static uint64_t indexed(struct machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute entry;
    uint64_t value = 0;
    machine->has_failed |=
        dwarf_getlocation_attr(&machine->attribute, operation, &entry) != 0 ||
        (dwarf_formaddr(&entry, &value) != 0 && dwarf_formudata(&entry, &value) != 0);
    return value;
}

/* Linkers move what they discard to address 0, or to the very top. */
static void push_address(struct machine *machine, uint64_t address)
{
    machine->has_failed |= !address || address >> 48;
    push(machine, address + machine->state->bias);
}

static void execute_rare(struct machine *machine, const Dwarf_Op *operation)
{
    const struct machine_state *state = machine->state;
    uint64_t value = pop(machine);
    switch (operation->atom) {
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        machine->uses_tls = true;
        value += state->tls_block;
        break;
    case DW_OP_deref:
        machine->has_failed |= machine->has_failed || !state->read ||
                               !state->read(state->context, value, &value, sizeof value);
        break;
    case DW_OP_plus_uconst:
        value += operation->number;
        break;
    case DW_OP_plus:
        value += pop(machine);
        break;
    case DW_OP_minus:
        value = pop(machine) - value;
        break;
    case DW_OP_and:
        value &= pop(machine);
        break;
    case DW_OP_stack_value:
        machine->is_value = true;
        break;
    default:
        machine->has_failed = true;
    }
    push(machine, value);
}

static void execute(struct machine *machine, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(machine, atom - DW_OP_lit0);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(machine, operation->number);
    } else if ((atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx) {
        push_register(machine, atom == DW_OP_regx ? operation->number : atom - DW_OP_reg0, 0);
        machine->is_value = true;
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(machine, atom - DW_OP_breg0, operation->number);
    } else if (atom == DW_OP_bregx) {
        push_register(machine, operation->number, operation->number2);
    } else if (atom == DW_OP_fbreg) {
        push_based(machine, machine->frame_base, operation->number);
    } else if (atom == DW_OP_call_frame_cfa) {
        push_based(machine, machine->state->cfa, 0);
    } else if (atom == DW_OP_addr) {
        push_address(machine, operation->number);
    } else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index) {
        push_address(machine, indexed(machine, operation));
    } else if (atom == DW_OP_constx || atom == DW_OP_GNU_const_index) {
        push(machine, indexed(machine, operation));
    } else {
        execute_rare(machine, operation);
    }
}

static void end_piece(struct machine *machine, uint64_t offset, uint64_t size,
                      struct variable *variable)
{
    uint64_t value = pop(machine);
    if (!machine->has_failed && variable->piece_count < MAX_PIECES)
        variable->pieces[variable->piece_count++] = (struct piece){
            offset, machine->is_value ? MIN(size, sizeof value) : size, !machine->is_value, value};
    machine->count = 0;
    machine->has_failed = machine->is_value = false;
}

static bool evaluate(Dwarf_Die *die, unsigned name, struct machine machine, uint64_t size,
                     struct variable *variable)
{
    Dwarf_Op *code;
    size_t length;
    variable->piece_count = 0;
    if (!dwarf_attr(die, name, &machine.attribute) ||
        dwarf_getlocation_addr(&machine.attribute, machine.state->pc - machine.state->bias, &code,
                               &length, 1) != 1)
        return false;
    uint64_t offset = 0;
    for (const Dwarf_Op *operation = code; operation < code + length; operation++) {
        if (operation->atom == DW_OP_bit_piece)
            return machine.uses_tls;
        if (operation->atom != DW_OP_piece) {
            execute(&machine, operation);
        } else if (offset < size) {
            uint64_t piece_size = MIN(operation->number, size - offset);
            end_piece(&machine, offset, piece_size, variable);
            offset += piece_size;
        }
    }
    if (!offset)
        end_piece(&machine, 0, size, variable);
    return machine.uses_tls;
}

uint64_t location_frame_base(Dwarf_Die *function, const struct machine_state *state)
{
    struct variable base;
    evaluate(function, DW_AT_frame_base, (struct machine){.state = state}, POINTER_SIZE, &base);
    return base.piece_count ? base.pieces[0].value : 0;
}

bool location_find(Dwarf_Die *die, const struct machine_state *state, uint64_t frame_base,
                   uint64_t size, struct variable *variable)
{
    return evaluate(die, DW_AT_location, (struct machine){.state = state, .frame_base = frame_base},
                    size, variable);
}
