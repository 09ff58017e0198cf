#include "symbol/dwarf/dwarf_unit.h"

#include "base/memory.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/dwarf/line_table.h"
#include "symbol/elf/file_guard.h"

#include <dwarf.h>

struct inlined_call {
    Dwarf_Die die;
    uint32_t caller; /* 1 + the index of the call that holds this one, or 0 */
};

struct function_body {
    VEC(struct inlined_call) calls;
    struct range_index call_ranges;
};

struct function {
    Dwarf_Die die;
    struct function_body *body; /* NULL until needed */
};

struct dwarf_unit {
    const struct elf_image *image;
    Dwarf_Die root; /* in the .dwo file, if there is one */
    char *split_path;
    struct stat split_status;
    struct line_table lines;
    VEC(struct function) functions;
    struct range_index function_ranges;
    bool searched_everywhere;
};

bool add_die_ranges(struct range_index *index, const struct elf_image *image, Dwarf_Die *die,
                    size_t value)
{
    bool any = false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start >= image->code_start && start < end) {
            range_index_add(index, start, end, (uint32_t)value);
            any = true;
        }
    }
    return any;
}

/* Nearly all functions are defined at the top or in a namespace, and most entries are elsewhere.
 * Classes and function bodies are searched only once an address has been missed. */
static void find_functions(struct dwarf_unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)) &&
            add_die_ranges(&unit->function_ranges, unit->image, &die, unit->functions.count)) {
            VEC_PUSH(unit->functions, (struct function){.die = die});
        }
        bool enter = tag == DW_TAG_namespace ||
                     (unit->searched_everywhere && tag != DW_TAG_inlined_subroutine &&
                      (tag != DW_TAG_subprogram || !dwarf_hasattr(&die, DW_AT_declaration)));
        if (enter && depth < MAX_DIE_DEPTH)
            find_functions(unit, &die, depth + 1);
    }
}

static void free_functions(struct dwarf_unit *unit)
{
    VEC_EACH (function, unit->functions) {
        if (function->body) {
            VEC_FREE(function->body->calls);
            range_index_free(&function->body->call_ranges);
            free(function->body);
        }
    }
    VEC_FREE(unit->functions);
    range_index_free(&unit->function_ranges);
}

static void index_functions(struct dwarf_unit *unit)
{
    free_functions(unit);
    find_functions(unit, &unit->root, 0);
    range_index_sort(&unit->function_ranges);
}

struct dwarf_unit *dwarf_unit_new(struct split_units *split, Dwarf_Die *die)
{
    const struct elf_image *image = split->image;
    struct dwarf_unit *unit = xcalloc(1, sizeof *unit);
    unit->image = image;
    unit->root = *die;

    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(die, DW_AT_comp_dir, &attribute));
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(die, DW_AT_stmt_list, &attribute), &offset) == 0)
        line_table_read(&unit->lines, image, offset, folder);
    unit->split_path = split_units_enter(split, &unit->root, &unit->split_status);
    index_functions(unit);
    return unit;
}

/* Callers are added before their callees, so that the index finds the innermost call. */
static void find_calls(const struct dwarf_unit *unit, struct function_body *body, Dwarf_Die *parent,
                       uint32_t caller, int depth)
{
    if (depth == MAX_DIE_DEPTH)
        return;
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            size_t call = VEC_PUSH(body->calls, (struct inlined_call){die, caller});
            add_die_ranges(&body->call_ranges, unit->image, &die, call);
            find_calls(unit, body, &die, (uint32_t)call + 1, depth + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            find_calls(unit, body, &die, caller, depth + 1);
        }
    }
}

static struct function *function_at(struct dwarf_unit *unit, uint64_t address)
{
    const struct range *range = range_index_find(&unit->function_ranges, address);
    if (!range && !unit->searched_everywhere) {
        unit->searched_everywhere = true;
        index_functions(unit);
        range = range_index_find(&unit->function_ranges, address);
    }
    if (!range)
        return NULL;
    struct function *function = &unit->functions.items[range->value];
    if (!function->body) {
        function->body = xcalloc(1, sizeof *function->body);
        find_calls(unit, function->body, &function->die, 0, 0);
        range_index_sort(&function->body->call_ranges);
    }
    return function;
}

static void add_frame(struct frame_list *list, const struct function_name *name, const char *file,
                      uint32_t line)
{
    VEC_PUSH(list->frames, (struct symbol_frame){name->readable, name->linkage, file, line});
}

void dwarf_unit_resolve(struct dwarf_unit *unit, struct dwarf_names *names, uint64_t address,
                        const struct function_name *symbol, struct frame_list *list)
{
    struct function *function = function_at(unit, address);
    if (!symbol && function)
        symbol = dwarf_names_get(names, &function->die);
    if (!symbol)
        return;

    const struct line_row *row = line_table_find(&unit->lines, address);
    const char *file = row ? line_table_path(&unit->lines, row->file) : "";
    uint32_t line = row ? row->line : 0;
    const struct range *innermost =
        function ? range_index_find(&function->body->call_ranges, address) : NULL;
    for (uint32_t next = innermost ? innermost->value + 1 : 0; next;) {
        struct inlined_call *call = &function->body->calls.items[next - 1];
        const struct function_name *name = dwarf_names_get(names, &call->die);
        if (name)
            add_frame(list, name, file, line);
        file = line_table_path(&unit->lines, die_number(&call->die, DW_AT_call_file, UINT64_MAX));
        line = (uint32_t)die_number(&call->die, DW_AT_call_line, 0);
        next = call->caller;
    }
    add_frame(list, symbol, file, line);
}

bool dwarf_unit_changed(const struct dwarf_unit *unit)
{
    return unit->split_path && file_was_rewritten(unit->split_path, &unit->split_status);
}

void dwarf_unit_free(struct dwarf_unit *unit)
{
    if (!unit)
        return;
    free_functions(unit);
    line_table_free(&unit->lines);
    free(unit->split_path);
    free(unit);
}
