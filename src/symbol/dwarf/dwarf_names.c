#include "symbol/dwarf/dwarf_names.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/vec.h"
#include "symbol/dwarf/dwarf_entry.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_REFERENCES = 16, MAX_QUALIFIERS = 32 };

struct children {
    VEC(Dwarf_Die) dies; /* by address */
};

static const char *linkage_name_of(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_linkage_name);
    return name ? name : die_text(die, DW_AT_MIPS_linkage_name);
}

/* The entry that stands in the namespace or class to which `die` belongs. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!die_follow(&die, DW_AT_abstract_origin) && !die_follow(&die, DW_AT_specification) &&
            !die_follow(&die, DW_AT_signature))
            break;
    return die;
}

static const struct children *children_of(struct dwarf_names *names, Dwarf_Die *parent)
{
    struct children *children = map_get_pointer(&names->children, (uintptr_t)parent->addr);
    if (children)
        return children;
    children = xcalloc(1, sizeof *children);
    map_put(&names->children, (uintptr_t)parent->addr, (uintptr_t)children);
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        VEC_PUSH(children->dies, child);
    return children;
}

/* Entries have no link to their parent: descend from the unit, by address. False at the top. */
static bool find_parent(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < MAX_DIE_DEPTH; depth++) {
        const struct children *children = children_of(names, parent);
        size_t low = 0, high = children->dies.count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (children->dies.items[middle].addr <= die->addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low)
            break;
        if (children->dies.items[low - 1].addr == die->addr)
            return depth > 0;
        *parent = children->dies.items[low - 1];
    }
    return false;
}

/* What a scope adds to the name `inner`; NULL for a mere block. */
static const char *scope_label(Dwarf_Die *scope, const char *inner)
{
    const char *name = die_text(scope, DW_AT_name);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        return name ? name : "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        if (name)
            return name;
        bool is_closure = text_starts_with(inner, "operator()") || strstr(inner, "<lambda>") ||
                          strcmp(inner, "_FUN") == 0;
        return is_closure ? "{lambda}" : "{unnamed type}";
    default:
        return name;
    }
}

/* Frees `inner`. */
static char *qualify(const char *scope, char *inner)
{
    char *name = xasprintf("%s::%s", scope, inner);
    free(inner);
    return name;
}

char *dwarf_names_qualify(struct dwarf_names *names, Dwarf_Die die, const char *plain_name)
{
    char *name = xstrdup(plain_name);
    die = declaration_of(die);
    Dwarf_Die parent;
    for (int i = 0; i < MAX_QUALIFIERS && find_parent(names, &die, &parent); i++) {
        const char *linkage = linkage_name_of(&parent);
        if (linkage && is_mangled(linkage) && dwarf_tag(&parent) == DW_TAG_subprogram) {
            char *function = demangle(linkage);
            name = qualify(function, name);
            free(function);
            break;
        }
        die = declaration_of(parent);
        const char *label = scope_label(&die, name);
        if (label)
            name = qualify(label, name);
    }
    return name;
}

static bool is_written_in_c(Dwarf_Die die)
{
    Dwarf_Die unit;
    die = declaration_of(die);
    int language = dwarf_diecu(&die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static struct function_name *make_name(struct dwarf_names *names, Dwarf_Die *die)
{
    const char *linkage = linkage_name_of(die), *plain = die_text(die, DW_AT_name);
    char *readable;
    if (linkage && (is_mangled(linkage) || !plain)) {
        readable = demangle(linkage);
    } else if (!plain) {
        readable = xstrdup("");
    } else if (linkage || is_written_in_c(*die)) {
        const char *alias = symbol_table_public_alias(names->symbols, plain);
        readable = alias ? demangle(alias) : xstrdup(plain);
    } else {
        /* gcc gives no linkage name to what other units cannot see, nor to templates over it. */
        readable = dwarf_names_qualify(names, *die, plain);
    }
    struct function_name *name = function_name_new(readable, linkage ? linkage : readable);
    free(readable);
    return name;
}

const struct function_name *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function)
{
    Dwarf_Die origin = *function;
    if (dwarf_tag(function) == DW_TAG_inlined_subroutine)
        die_follow(&origin, DW_AT_abstract_origin);
    struct function_name *name = map_get_pointer(&names->names, (uintptr_t)origin.addr);
    if (!name) {
        name = make_name(names, &origin);
        map_put(&names->names, (uintptr_t)origin.addr, (uintptr_t)name);
    }
    return name->readable[0] ? name : NULL;
}

void dwarf_names_free(struct dwarf_names *names)
{
    MAP_EACH (entry, names->names)
        free((void *)(uintptr_t)entry->value);
    MAP_EACH (entry, names->children) {
        struct children *children = (void *)(uintptr_t)entry->value;
        VEC_FREE(children->dies);
        free(children);
    }
    map_free(&names->names);
    map_free(&names->children);
}
