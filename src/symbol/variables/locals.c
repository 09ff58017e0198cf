/* The variables that are in scope at one instruction. */
#include "symbol/variables/parts.h"

#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/names/type_name.h"
#include "symbol/types/wrappers.h"
#include "symbol/variables/location.h"

#include <dwarf.h>

struct frame {
    struct data_file *file;
    const struct machine_state *state;
    uint64_t base;
    variable_list *locals;
};

struct scope {
    const char *function;
    bool is_in_library;
};

static struct scope scope_of(struct data_file *file, const struct function_name *name, bool is_rust)
{
    if (!name)
        return (struct scope){"", false};
    /* A Rust method may be named like "<alloc::vec::Vec<T> as Clone>::clone". */
    bool is_in_library = wrapper_hides_members(name->readable + (*name->readable == '<'), is_rust);
    char *shortened = is_in_library ? NULL : type_name_shorten(name->readable, false);
    struct scope scope = {
        type_store_name(file->reader.store, shortened ? shortened : name->readable), is_in_library};
    free(shortened);
    return scope;
}

static void add_local(struct frame *frame, Dwarf_Die *die, struct scope scope)
{
    struct variable variable;
    const char *name = dwarf_diename(die);
    if (!name || !dwarf_hasattr(die, DW_AT_location) || die_has_fixed_place(die))
        return;
    const struct type *type = type_read_of(&frame->file->reader, *die);
    if (!type || !type->has_pointers ||
        !data_file_describe(frame->file, die, frame->state, frame->base, &variable))
        return;
    variable.name = type_store_name(frame->file->reader.store, name);
    variable.function = scope.function;
    variable.is_in_library = scope.is_in_library;
    VEC_PUSH(*frame->locals, variable);
}

static void add_scope(struct frame *frame, Dwarf_Die *parent, struct scope scope, int depth)
{
    DIE_EACH_CHILD (die, parent)
        if (dwarf_tag(&die) == DW_TAG_variable || dwarf_tag(&die) == DW_TAG_formal_parameter)
            add_local(frame, &die, scope);
    DIE_EACH_CHILD (die, parent) {
        bool is_call = dwarf_tag(&die) == DW_TAG_inlined_subroutine;
        if ((!is_call && dwarf_tag(&die) != DW_TAG_lexical_block) || depth == MAX_DIE_DEPTH ||
            dwarf_haspc(&die, frame->state->pc - frame->state->bias) != 1)
            continue;
        struct data_file *file = frame->file;
        add_scope(
            frame, &die,
            is_call ? scope_of(file, dwarf_names_get(&file->reader.names, &die), die_is_rust(&die))
                    : scope,
            depth + 1);
    }
}

const char *data_file_locals(struct data_file *file, const struct machine_state *state,
                             variable_list *locals)
{
    uint64_t address = state->pc - state->bias;
    Dwarf_Die *function =
        data_file_read_dwarf(file) ? catalog_find_function(&file->reader.catalog, address) : NULL;
    const struct function_name *name = symbol_table_find(file->functions, address);
    if (!name && function)
        name = dwarf_names_get(&file->reader.names, function);
    struct scope scope = scope_of(file, name, function && die_is_rust(function));
    if (function)
        add_scope(&(struct frame){file, state, location_frame_base(function, state), locals},
                  function, scope, 0);
    return name ? scope.function : NULL;
}
