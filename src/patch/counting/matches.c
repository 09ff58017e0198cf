/* Finds the functions and the imports that match. */
#include "patch/counting/steps.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "symbol/elf/symbol_table.h"
#include "wire/patch/stub_x86_64.h"

struct match {
    struct extent extent;
    string_id name;
    bool is_part, is_indirect;
};

typedef VEC(struct match) match_list;

static bool next_symbol(const struct module_code *code, size_t *position, Elf64_Sym *symbol,
                        const char **name)
{
    while (*position + sizeof *symbol <= code->symbols.size) {
        memcpy(symbol, code->symbols.data + *position, sizeof *symbol);
        *position += sizeof *symbol;
        *name = bytes_string(code->names, symbol->st_name);
        if (symbol->st_shndx != SHN_UNDEF && *name && **name &&
            module_code_text(code, symbol->st_value, 1).size)
            return true;
    }
    return false;
}

static bool has_suffix(const char *symbol, const char *suffix)
{
    return strstr(symbol + symbol_stem_length(symbol), suffix);
}

/* Calls `add` with each function that a symbol stands for. That of an indirect function is its
 * resolver's, which loads the addresses of all that it may choose. */
static void each_function(const struct module_code *code, const Elf64_Sym *symbol,
                          void (*add)(void *context, struct extent function), void *context)
{
    struct extent extent = {symbol->st_value, symbol->st_size};
    if (!extent.size && module_code_function(code, extent.start).start == extent.start)
        extent = module_code_function(code, extent.start);
    struct bytes text = module_code_text(code, extent.start, extent.size);
    bool is_indirect = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    for (size_t i = 0; is_indirect && i < text.size; i++) {
        uint64_t loaded = guess_loaded_address(text, i, extent.start);
        struct extent function = loaded ? module_code_function(code, loaded) : (struct extent){0};
        if (function.size && function.start == loaded)
            add(context, function);
    }
    if (!is_indirect)
        add(context, extent);
}

struct finder {
    struct count_plan *plan;
    match_list matches;
    struct match next;
    const char *symbol;
};

static void add_match(void *context, struct extent function)
{
    struct finder *finder = context;
    finder->next.extent = function;
    VEC_PUSH(finder->matches, finder->next);
}

static void add_alias(void *context, struct extent function)
{
    const struct finder *finder = context;
    struct count_plan *plan = finder->plan;
    uint64_t number = map_get(&plan->functions_by_start, function.start);
    if (!number)
        return;
    char *plain = xasprintf("%.*s", (int)strcspn(finder->symbol, "@"), finder->symbol);
    map_put(&plan->aliases, map_pair(string_table_add(&plan->strings, plain), number - 1), true);
    free(plain);
}

static bool is_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
           ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

/* Linkers and annotating compilers leave marks that no code compares an address with. */
static bool is_code_label(const Elf64_Sym *symbol, const char *name)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE && *name != '.' &&
           !text_starts_with(name, "__start_") && !text_starts_with(name, "__stop_");
}

static void look_at(struct finder *finder, const Elf64_Sym *symbol, const char *linkage,
                    const count_patterns *patterns)
{
    struct count_plan *plan = finder->plan;
    if (is_code_label(symbol, linkage))
        map_put(&plan->labels, symbol->st_value, LABEL_OF_CODE);
    if (!is_function(symbol))
        return;
    if (!map_get(&plan->labels, symbol->st_value))
        map_put(&plan->labels, symbol->st_value, LABEL_OF_FUNCTION);
    if (has_suffix(linkage, ".cold"))
        return;
    map_put(&plan->called, symbol->st_value, true);
    char *name = demangle(linkage);
    if (count_patterns_match(patterns, name, linkage)) {
        size_t count = finder->matches.count;
        finder->next = (struct match){.name = string_table_add(&plan->strings, name),
                                      .is_part = has_suffix(linkage, ".part."),
                                      .is_indirect = ELF64_ST_TYPE(symbol->st_info) != STT_FUNC};
        each_function(&plan->code, symbol, add_match, finder);
        if (finder->matches.count == count)
            VEC_PUSH(plan->names, (struct counted_name){finder->next.name, COUNT_UNPATCHED, 0});
    }
    free(name);
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->extent.start != b->extent.start ? ORDER(a->extent.start, b->extent.start)
                                              : ORDER(b->extent.size, a->extent.size);
}

static void add_function(struct count_plan *plan, struct symbol_table *symbols,
                         const struct match *match)
{
    const struct function_name *shown = symbol_table_find(symbols, match->extent.start);
    string_id name = shown                ? string_table_add(&plan->strings, shown->readable)
                     : match->is_indirect ? 0
                                          : match->name;
    size_t index =
        VEC_PUSH(plan->functions, (struct counted_function){match->extent, .name = name});
    map_put(&plan->functions_by_start, match->extent.start, index + 1);
}

/* A compiler splits a function so that it can inline the rest. */
static void join_parts(struct count_plan *plan, const match_list *matches)
{
    struct map wholes = {0};
    VEC_EACH (match, *matches)
        if (!match->is_part)
            map_put(&wholes, match->name, (uintptr_t)match);
    VEC_EACH (match, *matches) {
        if (!match->is_part)
            continue;
        uint64_t number = map_get(&plan->functions_by_start, match->extent.start);
        const struct match *whole = map_get_pointer(&wholes, match->name);
        if (whole)
            plan->functions.items[number - 1].whole = whole->extent;
        VEC_PUSH(plan->names, (struct counted_name){match->name, COUNT_INLINED, 0});
    }
    map_free(&wholes);
}

void matches_find(struct count_plan *plan, const struct elf_image *debug,
                  const count_patterns *patterns)
{
    const struct module_code *code = &plan->code;
    struct finder finder = {.plan = plan};
    Elf64_Sym symbol;
    for (size_t at = 0; next_symbol(code, &at, &symbol, &finder.symbol);)
        look_at(&finder, &symbol, finder.symbol, patterns);
    if (!finder.matches.count)
        return;

    VEC_SORT(finder.matches, compare_matches);
    struct symbol_table *symbols =
        symbol_table_new(debug && debug->sections[SECTION_SYMTAB] ? debug : code->image, NULL);
    VEC_EACH (match, finder.matches) {
        if (!map_get(&plan->functions_by_start, match->extent.start))
            add_function(plan, symbols, match);
        uint32_t last = (uint32_t)plan->functions.count - 1;
        bool is_shown = plan->functions.items[last].name == match->name;
        VEC_PUSH(plan->names, (struct counted_name){
                                  match->name, is_shown ? COUNT_PLANNED : COUNT_RENAMED, last});
    }
    symbol_table_free(symbols);
    join_parts(plan, &finder.matches);
    for (size_t at = 0; next_symbol(code, &at, &symbol, &finder.symbol);)
        if (is_function(&symbol) && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
            each_function(code, &symbol, add_alias, &finder);
    VEC_FREE(finder.matches);
}

static void add_slots(struct count_plan *plan, enum section_id section,
                      const count_patterns *patterns, struct map *matching)
{
    const struct elf_image *image = plan->code.image;
    struct bytes relocations = elf_image_section(image, section);
    struct bytes symbols = elf_image_section(image, SECTION_DYNSYM);
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof relocation <= relocations.size; at += sizeof relocation) {
        memcpy(&relocation, relocations.data + at, sizeof relocation);
        uint64_t type = ELF64_R_TYPE(relocation.r_info), number = ELF64_R_SYM(relocation.r_info);
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            number >= symbols.size / sizeof symbol)
            continue;
        memcpy(&symbol, symbols.data + number * sizeof symbol, sizeof symbol);
        const char *name = bytes_string(elf_image_section(image, SECTION_DYNSTR), symbol.st_name);
        if (!name || !*name || ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
            continue;
        name = string_table_get(&plan->strings, string_table_add(&plan->strings, name));
        map_put(&plan->imports, relocation.r_offset, (uintptr_t)name);
        if (count_patterns_match_import(patterns, name))
            map_put(matching, relocation.r_offset, true);
    }
}

static void add_stubs(struct count_plan *plan, enum section_id section, struct map *matching)
{
    enum { STUB_ALIGNMENT = 8 };
    const struct elf_image *image = plan->code.image;
    GElf_Shdr header;
    if (!gelf_getshdr(image->sections[section], &header))
        return;
    struct bytes stubs = module_code_text(&plan->code, header.sh_addr, header.sh_size);
    for (size_t at = 0; at < stubs.size; at += STUB_ALIGNMENT) {
        uint64_t slot = stub_slot(stubs.data + at, stubs.size - at, header.sh_addr + at);
        uint64_t symbol = slot ? map_get(&plan->imports, slot) : 0;
        if (symbol)
            map_put(&plan->imports, header.sh_addr + at, symbol);
        if (symbol && map_get(matching, slot))
            map_put(matching, header.sh_addr + at, true);
    }
}

struct map matches_find_imports(struct count_plan *plan, const count_patterns *patterns)
{
    struct map matching = {0};
    add_slots(plan, SECTION_RELA_PLT, patterns, &matching);
    add_slots(plan, SECTION_RELA_DYN, patterns, &matching);
    for (enum section_id section = SECTION_PLT; section <= SECTION_IPLT; section++)
        add_stubs(plan, section, &matching);
    return matching;
}
