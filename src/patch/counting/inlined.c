#include "patch/counting/inlined.h"

#include "base/memory.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/dwarf/dwarf_index.h"

#include <dwarf.h>

enum { MAX_INFO_BYTES = 512 << 20 };

struct search {
    struct elf_image *image;
    const count_patterns *patterns;
    struct string_table *found;
    struct dwarf_names names;
    struct map seen; /* has the names that have been matched */
    bool is_done;
};

/* The linker may have discarded a function, and left its entries. */
static bool has_code(const struct search *search, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start >= search->image->code_start;
}

static void look_at(struct search *search, Dwarf_Die *call)
{
    const struct function_name *name = dwarf_names_get(&search->names, call);
    if (!name || map_get(&search->seen, (uintptr_t)name))
        return;
    map_put(&search->seen, (uintptr_t)name, true);
    if (count_patterns_match(search->patterns, name->readable, name->linkage))
        string_table_add(search->found, name->readable);
}

static void search_children(struct search *search, Dwarf_Die *parent, bool is_in_code, int depth)
{
    DIE_EACH_CHILD (die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && is_in_code)
            look_at(search, &die);
        /* gcc defines the functions of a local class, such as a lambda, inside that class. */
        if (depth < MAX_DIE_DEPTH && tag != DW_TAG_enumeration_type && dwarf_haschildren(&die) > 0)
            search_children(search, &die,
                            tag == DW_TAG_subprogram ? has_code(search, &die) : is_in_code,
                            depth + 1);
    }
}

static void search_units(struct search *search)
{
    struct dwarf_file file;
    if (!dwarf_file_open(&file, search->image, NULL))
        return;
    search->names.symbols = symbol_table_new(search->image, NULL);
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(file.dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        free(split_units_enter(&file.split, &unit, &(struct stat){0}));
        search_children(search, &unit, false, 0);
        dwarf_names_free(&search->names);
        map_free(&search->seen);
    }
    symbol_table_free(search->names.symbols);
    search->is_done = !file.split.has_missed_any;
    dwarf_file_close(&file);
}

bool inlined_find(struct elf_image *image, const count_patterns *patterns,
                  struct string_table *names)
{
    struct search search = {image, patterns, names, .is_done = false};
    if (elf_image_section(image, SECTION_INFO).size <= MAX_INFO_BYTES)
        search_units(&search);
    return search.is_done;
}
