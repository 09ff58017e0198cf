#include "symbol/elf/symbol_table.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/string_table.h"
#include "base/text.h"
#include "symbol/elf/plt.h"
#include "symbol/elf/range_index.h"

#include <gelf.h>
#include <string.h>

/* MiniDebugInfo has the functions that .dynsym lacks. The numbers of its symbols start here. */
#define FIRST_EMBEDDED 0x80000000u

struct symbol_section {
    Elf_Data *symbols;
    struct bytes strings;
};

struct symbol_table {
    const struct elf_image *program;
    struct elf_image *embedded;        /* or NULL */
    struct symbol_section sections[2]; /* the image's own, and the embedded one */
    struct range_index functions;      /* the values are symbol numbers */
    struct range_index unsized;        /* likewise, for functions that state no size */
    struct map names;                  /* symbol number → struct function_name */
    struct function_name *stub;        /* the latest */

    bool aliases_indexed;
    struct string_table internal_names;
    struct map public_aliases; /* id of an internal name → symbol number */
};

struct symbol {
    const char *name;
    bool exported;
};

static struct symbol read_symbol(const struct symbol_table *table, uint32_t number)
{
    GElf_Sym symbol = {0};
    const struct symbol_section *section = &table->sections[number / FIRST_EMBEDDED];
    gelf_getsym(section->symbols, (int)(number % FIRST_EMBEDDED), &symbol);
    const char *name = bytes_string(section->strings, symbol.st_name);
    return (struct symbol){name ? name : "", GELF_ST_BIND(symbol.st_info) != STB_LOCAL};
}

static bool is_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info); /* assembly often leaves the type out */
    return symbol->st_shndx != SHN_UNDEF && symbol->st_name &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

/* A function without a size, such as _init, reaches to the next one or the end of its section. */
static void sort_unsized(struct symbol_table *table)
{
    range_index_sort(&table->unsized);
    VEC_EACH (next, table->functions.ranges) {
        struct range *before = (struct range *)range_index_find(&table->unsized, next->start);
        if (before)
            before->end = next->start;
    }
}

static void add_functions(struct symbol_table *table, const struct elf_image *image, uint32_t first)
{
    bool full = image->sections[SECTION_SYMTAB];
    Elf_Data *symbols = elf_getdata(image->sections[full ? SECTION_SYMTAB : SECTION_DYNSYM], NULL);
    table->sections[first / FIRST_EMBEDDED] = (struct symbol_section){
        symbols, elf_image_section(image, full ? SECTION_STRTAB : SECTION_DYNSTR)};

    GElf_Sym symbol;
    GElf_Shdr section;
    for (uint32_t number = 1; gelf_getsym(symbols, (int)number, &symbol); number++) {
        uint64_t start = symbol.st_value;
        if (!is_function(&symbol) || start < image->code_start)
            continue;
        range_index_add(&table->functions, start, start + symbol.st_size, first + number);
        /* .dynsym leaves functions out, so it does not tell where the next one starts. */
        if (full && !symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            gelf_getshdr(elf_getscn(image->elf, symbol.st_shndx), &section))
            range_index_add(&table->unsized, start, section.sh_addr + section.sh_size,
                            first + number);
    }
}

struct symbol_table *symbol_table_new(const struct elf_image *image,
                                      const struct elf_image *program)
{
    struct symbol_table *table = xcalloc(1, sizeof *table);
    table->program = program;
    add_functions(table, image, 0);
    if (!image->sections[SECTION_SYMTAB] && (table->embedded = elf_image_open_embedded(image)))
        add_functions(table, table->embedded, FIRST_EMBEDDED);
    range_index_sort(&table->functions);
    sort_unsized(table);
    return table;
}

/* glibc calls its own functions through aliases with this prefix. */
static size_t obscurity(const char *name)
{
    return text_starts_with(name, "__GI_") ? SIZE_MAX : strspn(name, "_");
}

/* Exported names come first, so that stripping a file does not change the choice. */
static bool is_better_known(struct symbol a, struct symbol b)
{
    if (a.exported != b.exported)
        return a.exported;
    if (obscurity(a.name) != obscurity(b.name))
        return obscurity(a.name) < obscurity(b.name);
    size_t a_length = strcspn(a.name, "@"), b_length = strcspn(b.name, "@");
    if (a_length != b_length)
        return a_length < b_length;
    return strncmp(a.name, b.name, a_length) < 0;
}

/* Chooses among `last` and the ranges before it that start with it and hold the address. */
static uint32_t best_alias(const struct symbol_table *table, const struct range *last,
                           uint64_t address)
{
    uint32_t best = last->value;
    for (const struct range *alias = last;
         alias > table->functions.ranges.items && (--alias)->start == last->start;)
        if (address < alias->end &&
            is_better_known(read_symbol(table, alias->value), read_symbol(table, best)))
            best = alias->value;
    return best;
}

/* Only reserved names count as internal: other aliases may be unrelated functions that the linker
 * folded because their code is the same. */
static bool is_internal(const char *name)
{
    return name[0] == '_' && !is_mangled(name);
}

static void index_aliases(struct symbol_table *table)
{
    const struct range *ranges = table->functions.ranges.items;
    for (size_t first = 0, end; first < table->functions.ranges.count; first = end) {
        for (end = first + 1;
             end < table->functions.ranges.count && ranges[end].start == ranges[first].start;)
            end++;
        uint32_t best = 0;
        for (size_t i = first; end - first > 1 && i < end; i++) {
            const char *name = read_symbol(table, ranges[i].value).name;
            if (!is_internal(name))
                continue;
            if (!best)
                best = best_alias(table, &ranges[end - 1], ranges[first].start);
            map_put(&table->public_aliases, string_table_add(&table->internal_names, name), best);
        }
    }
    table->aliases_indexed = true;
}

const char *symbol_table_public_alias(struct symbol_table *table, const char *name)
{
    if (!is_internal(name))
        return NULL;
    if (!table->aliases_indexed)
        index_aliases(table);
    uint64_t number =
        map_get(&table->public_aliases, string_table_add(&table->internal_names, name));
    return number ? read_symbol(table, (uint32_t)number).name : NULL;
}

static struct function_name *name_symbol(struct symbol_table *table, const char *symbol,
                                         const char *suffix)
{
    char *readable = demangle(symbol);
    /* A clone is named after the internal name: _IO_new_fclose.cold is a part of fclose. */
    const char *alias = strchr(symbol, '.') ? symbol_table_public_alias(table, readable) : NULL;
    if (alias) {
        free(readable);
        readable = demangle(alias);
    }
    char *shown = xasprintf("%s%s", readable, suffix);
    char *linkage = xasprintf("%.*s%s", (int)strcspn(symbol, "@"), symbol, suffix);
    struct function_name *name = function_name_new(shown, linkage);
    free(shown);
    free(linkage);
    free(readable);
    return name;
}

/* The number of the function's symbol, or 0. */
static uint32_t find_symbol(const struct symbol_table *table, uint64_t address)
{
    const struct range *range = range_index_find(&table->functions, address);
    if (range)
        return best_alias(table, range, address);
    range = range_index_find(&table->unsized, address);
    return range ? range->value : 0;
}

bool symbol_table_find_bounds(const struct symbol_table *table, uint64_t address, uint64_t *start,
                              uint64_t *end)
{
    const struct range *range = range_index_find(&table->functions, address);
    if (!range && !(range = range_index_find(&table->unsized, address)))
        return false;
    *start = range->start;
    *end = range->end;
    return true;
}

static const struct function_name *name_stub(struct symbol_table *table, struct plt_target target)
{
    const char *symbol = target.symbol;
    if (!symbol)
        symbol = read_symbol(table, find_symbol(table, target.resolver)).name;
    free(table->stub);
    table->stub = *symbol ? name_symbol(table, symbol, "@plt") : function_name_new(".plt", ".plt");
    return table->stub;
}

const struct function_name *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    struct plt_target target;
    if (table->program && plt_find(table->program, address, &target))
        return name_stub(table, target);
    uint32_t number = find_symbol(table, address);
    if (!number)
        return NULL;
    struct function_name *name = map_get_pointer(&table->names, number);
    if (!name) {
        name = name_symbol(table, read_symbol(table, number).name, "");
        map_put(&table->names, number, (uintptr_t)name);
    }
    return name->readable[0] ? name : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    MAP_EACH (entry, table->names)
        free((void *)(uintptr_t)entry->value);
    map_free(&table->names);
    map_free(&table->public_aliases);
    string_table_free(&table->internal_names);
    range_index_free(&table->functions);
    range_index_free(&table->unsized);
    elf_image_close(table->embedded);
    free(table->stub);
    free(table);
}
