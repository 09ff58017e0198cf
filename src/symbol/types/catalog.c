#include "symbol/types/catalog.h"

#include "symbol/dwarf/dwarf_entry.h"

#include <dwarf.h>

struct survey {
    struct catalog *catalog;
    const struct elf_image *image;
    struct dwarf_names names;
    struct map imported; /* the addresses of units that dwz has moved to another file */
};

/* FNV-1a, which can go on from a scope's hash. */
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325u;

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3u;
    return hash;
}

/* Looks at the first operation alone, since decoding every local's location would take long. */
bool die_has_fixed_place(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Block code;
    if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &attribute), &code) != 0 ||
        !code.length)
        return false;
    uint8_t first = code.data[0], last = code.data[code.length - 1];
    return first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
           first == DW_OP_piece || last == DW_OP_form_tls_address ||
           last == DW_OP_GNU_push_tls_address;
}

/* Returns the hash of its qualified name. */
static uint64_t add_type(struct survey *survey, Dwarf_Die *die, uint64_t scope)
{
    const char *name = dwarf_diename(die);
    uint64_t hash = hash_text(scope, name ? name : "{unnamed type}");
    if (name && dwarf_hasattr(die, DW_AT_specification)) { /* defined outside its scope */
        char *qualified = dwarf_names_qualify(&survey->names, *die, name);
        hash = hash_text(EMPTY_HASH, qualified);
        free(qualified);
    }
    struct catalog *catalog = survey->catalog;
    if (name && dwarf_hasattr(die, DW_AT_byte_size) && !dwarf_hasattr(die, DW_AT_declaration) &&
        !map_get(&catalog->types_by_name, hash))
        map_put(&catalog->types_by_name, hash, VEC_PUSH(catalog->types, *die) + 1);
    return hash;
}

static void read_scope(struct survey *survey, Dwarf_Die *parent, uint64_t scope, int depth);

static void read_entry(struct survey *survey, Dwarf_Die *die, uint64_t scope, int depth)
{
    struct catalog *catalog = survey->catalog;
    Dwarf_Die unit = *die;
    const char *name;
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
        name = dwarf_diename(die);
        scope = hash_text(scope, name ? name : "(anonymous namespace)");
        read_scope(survey, die, hash_text(scope, "::"), depth);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        read_scope(survey, die, hash_text(add_type(survey, die, scope), "::"), depth);
        break;
    case DW_TAG_variable:
        if (die_has_fixed_place(die))
            VEC_PUSH(catalog->variables, *die);
        break;
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_declaration))
            break;
        if (add_die_ranges(&catalog->function_ranges, survey->image, die, catalog->functions.count))
            VEC_PUSH(catalog->functions, *die);
        read_scope(survey, die, hash_text(scope, "()::"), depth);
        break;
    case DW_TAG_lexical_block:
        read_scope(survey, die, scope, depth);
        break;
    case DW_TAG_imported_unit:
        if (die_follow(&unit, DW_AT_import) &&
            dwarf_cu_getdwarf(unit.cu) != dwarf_cu_getdwarf(die->cu) &&
            !map_get(&survey->imported, (uintptr_t)unit.addr)) {
            map_put(&survey->imported, (uintptr_t)unit.addr, 1);
            read_scope(survey, &unit, EMPTY_HASH, depth);
        }
        break;
    default:
        break;
    }
}

static void read_scope(struct survey *survey, Dwarf_Die *parent, uint64_t scope, int depth)
{
    if (depth < MAX_DIE_DEPTH)
        DIE_EACH_CHILD (die, parent)
            read_entry(survey, &die, scope, depth + 1);
}

void catalog_read(struct catalog *catalog, struct dwarf_file *file)
{
    struct survey survey = {.catalog = catalog, .image = file->split.image};
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(file->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        if (!root.addr)
            continue;
        free(split_units_enter(&file->split, &root, &(struct stat){0}));
        read_scope(&survey, &root, EMPTY_HASH, 0);
    }
    range_index_sort(&catalog->function_ranges);
    dwarf_names_free(&survey.names);
    map_free(&survey.imported);
}

Dwarf_Die *catalog_find_type(const struct catalog *catalog, const char *name)
{
    uint64_t number = map_get(&catalog->types_by_name, hash_text(EMPTY_HASH, name));
    return number ? &catalog->types.items[number - 1] : NULL;
}

Dwarf_Die *catalog_find_function(const struct catalog *catalog, uint64_t address)
{
    const struct range *range = range_index_find(&catalog->function_ranges, address);
    return range ? &catalog->functions.items[range->value] : NULL;
}

void catalog_free(struct catalog *catalog)
{
    VEC_FREE(catalog->types);
    VEC_FREE(catalog->variables);
    VEC_FREE(catalog->functions);
    map_free(&catalog->types_by_name);
    range_index_free(&catalog->function_ranges);
}
