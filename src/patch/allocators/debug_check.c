#include "patch/allocators/debug_check.h"

#include <dwarf.h>
#include <sys/param.h>

/* Of .debug_info. Up to the first size every unit is read, and up to the second those that define
 * the functions. A user who names functions will wait longer for an answer about them. */
enum { WHOLE_BYTES = 256 << 10, PARTIAL_BYTES = 4 << 20, NAMED_FACTOR = 64, MAX_DEPTH = 200 };

struct check {
    const struct own_code *own;
    const struct found_function *functions;
    size_t count;
    uint8_t *alterations;
    bool is_by_clang;
};

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* A function that has a cold part starts with its first range. 0 if it has no code. */
static uint64_t start_of(Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 ? start : 0;
}

static bool arrives_in_register(Dwarf_Die *parameter, uint64_t start)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    return dwarf_attr(parameter, DW_AT_location, &location) &&
           dwarf_getlocation_addr(&location, start, &steps, &count, 1) > 0 && count &&
           steps[count - 1].atom != DW_OP_stack_value;
}

/* Clang drops the arguments of a local function that are unused or always the same, and keeps its
 * name. Newer versions say so. */
static bool has_lost_arguments(const struct check *check, Dwarf_Die *die,
                               const struct found_function *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word convention;
    if (!check->is_by_clang || !function->is_local)
        return false;
    struct signature used =
        function->named ? function->named->signature : (struct signature){2, 0, 0, 0};
    size_t left = MAX(MAX(used.size, used.count), MAX(used.block, used.pool));
    Dwarf_Die child;
    for (int end = dwarf_child(die, &child); !end && left; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (!arrives_in_register(&child, function->extent.start))
            return true;
        left--;
    }
    return dwarf_formudata(dwarf_attr_integrate(die, DW_AT_calling_convention, &attribute),
                           &convention) == 0 &&
           convention == DW_CC_nocall;
}

static void check_inlined(const struct check *check, Dwarf_Die *die, uint64_t host)
{
    const char *name = text_of(die, DW_AT_linkage_name);
    name = name ? name : text_of(die, DW_AT_name);
    for (size_t i = 0; name && i < check->count; i++) {
        const char *symbol = check->functions[i].symbol;
        if (*name == *symbol && is_same_stem(name, symbol) && !own_code_holds(check->own, host))
            check->alterations[i] |= ALTERATION_INLINED;
    }
}

/* `host` is the start of the function that the entries lie in, or 0. */
static void check_children(const struct check *check, Dwarf_Die *parent, uint64_t host, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint64_t start = tag == DW_TAG_subprogram ? start_of(&die) : host;
        if (!module_code_text(check->own->code, start, 1).size) /* the linker discarded it */
            start = 0;
        for (size_t i = 0; tag == DW_TAG_subprogram && start && i < check->count; i++)
            if (check->functions[i].extent.start == start &&
                has_lost_arguments(check, &die, &check->functions[i]))
                check->alterations[i] |= ALTERATION_ARGUMENTS;
        if (tag == DW_TAG_inlined_subroutine && host)
            check_inlined(check, &die, host);
        if (depth < MAX_DEPTH && (start || tag == DW_TAG_namespace))
            check_children(check, &die, start, depth + 1);
    }
}

static bool defines_any(const struct check *check, Dwarf_Die *unit)
{
    for (size_t i = 0; i < check->count; i++)
        if (dwarf_haspc(unit, check->functions[i].extent.start) > 0)
            return true;
    return false;
}

void debug_check(struct elf_image *image, const struct own_code *own,
                 const struct found_function *functions, size_t count, uint8_t *alterations)
{
    size_t size = elf_image_section(image, SECTION_INFO).size, factor = 1;
    for (size_t i = 0; i < count; i++)
        factor = functions[i].named ? NAMED_FACTOR : factor;
    Dwarf *dwarf =
        count && size && size <= factor * PARTIAL_BYTES ? elf_image_begin_dwarf(image) : NULL;
    if (!dwarf)
        return;
    struct check check = {own, functions, count, .is_by_clang = false};
    check.alterations = alterations;
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        if (size > factor * WHOLE_BYTES && !defines_any(&check, &unit))
            continue;
        const char *producer = text_of(&unit, DW_AT_producer);
        check.is_by_clang = producer && strstr(producer, "clang");
        check_children(&check, &unit, 0, 0);
    }
    dwarf_end(dwarf);
}
