/* Vtables → the types of the objects that point to them. In the Itanium C++ ABI, an object points
 * past two words of its vtable: the offset to the whole object, and the address of its type_info.
 */
#include "symbol/variables/parts.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/names/type_name.h"

#include <dwarf.h>

enum { MAX_MANGLED_TYPE = 1024, MAX_SLOTS_TRIED = 8 };

/* A page that the process has never touched is as it is in the file. */
static uint64_t read_word(const struct data_file *file, const struct machine_state *state,
                          uint64_t address)
{
    uint64_t word;
    if (!state->read(state->context, address, &word, sizeof word))
        data_file_read_constant(file, address - state->bias, &word, sizeof word);
    return word;
}

static bool is_in_file(const struct data_file *file, const struct machine_state *state,
                       uint64_t address)
{
    return address && address - state->bias < file->end;
}

/* NULL unless it is a vtable's symbol. The caller frees it. */
static char *class_of_symbol(const char *symbol)
{
    static const char prefix[] = "vtable for ";
    char *text = text_starts_with(symbol, "_ZTV") ? demangle(symbol) : NULL;
    char *name = text && text_starts_with(text, prefix) ? xstrdup(text + strlen(prefix)) : NULL;
    free(text);
    return name;
}

/* Stripping leaves the name that typeid gives. It is read from the file, so it is no data. */
static char *class_of_type_info(const struct data_file *file, const struct machine_state *state,
                                uint64_t vtable)
{
    uint64_t info = read_word(file, state, vtable - POINTER_SIZE);
    uint64_t text = is_in_file(file, state, info) ? read_word(file, state, info + POINTER_SIZE) : 0;
    char mangled[MAX_MANGLED_TYPE] = "";
    if (!text || text - state->bias >= file->constants_end || !read_word(file, state, info))
        return NULL;
    data_file_read_constant(file, text - state->bias, mangled, sizeof mangled - 1);
    const char *type = mangled + (*mangled == '*'); /* which marks a class that is not exported */
    if (!*type || !strchr("123456789NSZ", *type))
        return NULL;
    char *symbol = xasprintf("_ZTV%s", type), *name = class_of_symbol(symbol);
    free(symbol);
    return name;
}

/* The demangler and the compiler spell some template arguments differently. But a virtual function
 * that the class defines itself has it as the type of `this`. */
static struct type *class_by_method(struct data_file *file, uint64_t address, const char *name)
{
    const struct function_name *method = symbol_table_find(file->functions, address);
    Dwarf_Die *function = catalog_find_function(&file->reader.catalog, address);
    if (!method || !function || !text_starts_with(method->readable, name) ||
        method->readable[strlen(name)] != ':')
        return NULL;
    DIE_EACH_CHILD (parameter, function) {
        if (dwarf_tag(&parameter) == DW_TAG_formal_parameter) {
            struct type *pointer = type_read_of(&file->reader, parameter);
            return pointer && pointer->kind == TYPE_POINTER ? type_target(pointer) : NULL;
        }
    }
    return NULL;
}

static struct type *find_class(struct data_file *file, const struct machine_state *state,
                               uint64_t vtable)
{
    const struct range *extent;
    const char *symbol = data_file_symbol(file, STORAGE_STATIC, vtable - state->bias - 1, &extent);
    uint64_t offset_to_top = read_word(file, state, vtable - 2 * (uint64_t)POINTER_SIZE);
    char *name = offset_to_top ? NULL
                 : symbol      ? class_of_symbol(symbol)
                               : class_of_type_info(file, state, vtable);
    if (!name)
        return NULL;
    struct type *type = NULL;
    if (data_file_read_dwarf(file))
        type = type_read_named(&file->reader, name);
    for (uint64_t slot = 0; file->dwarf.dwarf && !type && slot < MAX_SLOTS_TRIED; slot++)
        type = class_by_method(
            file, read_word(file, state, vtable + slot * POINTER_SIZE) - state->bias, name);
    if (!type) {
        char *shortened = type_name_shorten(name, false);
        type = type_new(file->reader.store, TYPE_OPAQUE, shortened, 0);
        type->is_open = true;
        free(shortened);
    }
    free(name);
    return type;
}

static struct type *find_implementer(struct data_file *file, const struct machine_state *state,
                                     uint64_t vtable)
{
    Dwarf_Die *variable = data_file_entry(file, STORAGE_STATIC, vtable - state->bias);
    struct variable described;
    if (!variable || !data_file_describe(file, variable, state, 0, &described) ||
        described.pieces[0].value != vtable)
        return NULL;
    Dwarf_Die die = *variable;
    return die_enter_type(&die) && die_follow(&die, DW_AT_containing_type)
               ? type_read(&file->reader, die)
               : NULL;
}

static struct type *find_once(struct data_file *file, const struct machine_state *state,
                              uint64_t vtable, bool is_rust)
{
    uint64_t key = (vtable - state->bias) * 2 + is_rust, known = map_get(&file->classes, key);
    if (!known) {
        const struct type *type = (is_rust ? find_implementer : find_class)(file, state, vtable);
        map_put(&file->classes, key, known = type ? type->id + 1 : 1);
    }
    return known > 1 ? file->reader.store->types.items[known - 2] : NULL;
}

struct type *data_file_class(struct data_file *file, const struct machine_state *state,
                             uint64_t vtable)
{
    return find_once(file, state, vtable, false);
}

struct type *data_file_implementer(struct data_file *file, const struct machine_state *state,
                                   uint64_t vtable)
{
    return find_once(file, state, vtable, true);
}
