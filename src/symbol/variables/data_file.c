#include "symbol/variables/parts.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/elf/debug_search.h"
#include "symbol/names/type_name.h"
#include "symbol/variables/location.h"

#include <dwarf.h>
#include <gelf.h>
#include <sys/param.h>

struct data_file *data_file_open(struct type_store *store, const char *path, const char *build_id,
                                 const char *module)
{
    struct elf_image *program = elf_image_open(path, ELF_MAP, &(struct error){0});
    if (!program || (*build_id && strcmp(program->build_id, build_id) != 0)) {
        elf_image_close(program);
        return NULL;
    }
    struct data_file *file = xcalloc(1, sizeof *file);
    file->module = type_store_name(store, module);
    file->program = program;
    file->reader.store = store;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(program->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            file->end = MAX(file->end, segment.p_vaddr + segment.p_memsz);
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W))
            file->constants_end = file->end;
        if (segment.p_type == PT_TLS)
            file->tls_size = segment.p_memsz;
    }
    return file;
}

uint64_t data_file_end(const struct data_file *file)
{
    return file->end;
}

uint64_t data_file_tls_size(const struct data_file *file)
{
    return file->tls_size;
}

void data_file_read_symbols(struct data_file *file)
{
    if (file->functions)
        return;
    const struct elf_image *image = file->program;
    if (!image->sections[SECTION_INFO])
        file->debug = debug_search(image->build_id, image);
    if (!image->sections[SECTION_SYMTAB] && file->debug && file->debug->sections[SECTION_SYMTAB])
        image = file->debug;
    file->functions = file->reader.names.symbols = symbol_table_new(image, file->program);

    bool is_full = image->sections[SECTION_SYMTAB];
    file->symbols = elf_getdata(image->sections[is_full ? SECTION_SYMTAB : SECTION_DYNSYM], NULL);
    file->symbol_names = elf_image_section(image, is_full ? SECTION_STRTAB : SECTION_DYNSTR);
    GElf_Sym symbol;
    for (int number = 1; gelf_getsym(file->symbols, number, &symbol); number++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_size &&
            (type == STT_OBJECT || type == STT_TLS))
            range_index_add(&file->objects[type == STT_TLS], symbol.st_value,
                            symbol.st_value + symbol.st_size, (uint32_t)number);
    }
    for (size_t i = 0; i < STORAGE_COUNT; i++)
        range_index_sort(&file->objects[i]);
}

/* Sizes are left out, since they would need every variable's type. */
static void index_variables(struct data_file *file)
{
    const struct catalog *catalog = &file->reader.catalog;
    for (uint32_t i = 0; i < catalog->variables.count; i++) {
        struct variable variable;
        bool is_tls = location_find(&catalog->variables.items[i], &(struct machine_state){0}, 0,
                                    UINT32_MAX, &variable);
        for (const struct piece *piece = variable.pieces;
             piece < variable.pieces + variable.piece_count; piece++)
            if (piece->is_in_memory)
                range_index_add(&file->variables[is_tls], piece->value, UINT64_MAX, i);
    }
    for (size_t i = 0; i < STORAGE_COUNT; i++)
        range_index_sort(&file->variables[i]);
}

/* Unpacking glibc's takes longer than most scans, and its symbols name all that it holds. */
static bool is_worth_reading(const struct data_file *file)
{
    return strcmp(file->module, "libc.so.6") != 0 && !text_starts_with(file->module, "ld-linux");
}

bool data_file_read_dwarf(struct data_file *file)
{
    if (file->is_dwarf_read)
        return file->dwarf.dwarf;
    file->is_dwarf_read = true;
    data_file_read_symbols(file);
    struct elf_image *image = file->debug ? file->debug : file->program;
    if (!is_worth_reading(file))
        return false;
    elf_image_show_locations(image);
    if (!dwarf_file_open(&file->dwarf, image, file->program))
        return false;
    catalog_read(&file->reader.catalog, &file->dwarf);
    VEC_PUSH(file->reader.store->readers, &file->reader);
    index_variables(file);
    return true;
}

void data_file_prepare(struct data_file *file)
{
    data_file_read_dwarf(file);
}

const char *data_file_symbol(struct data_file *file, enum storage storage, uint64_t address,
                             const struct range **extent)
{
    data_file_read_symbols(file);
    GElf_Sym symbol;
    *extent = range_index_find(&file->objects[storage], address);
    return *extent && gelf_getsym(file->symbols, (int)(*extent)->value, &symbol)
               ? bytes_string(file->symbol_names, symbol.st_name)
               : NULL;
}

Dwarf_Die *data_file_entry(struct data_file *file, enum storage storage, uint64_t address)
{
    const struct range *range =
        data_file_read_dwarf(file) ? range_index_find(&file->variables[storage], address) : NULL;
    return range ? &file->reader.catalog.variables.items[range->value] : NULL;
}

/* dwarf_decl_file refuses file 0, which DWARF 5 allows, and aborts in some split units. */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    const char *path = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) == 0 &&
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
        dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        path = dwarf_filesrc(files, index, NULL, NULL);
    return path ? path : "";
}

bool data_file_describe(struct data_file *file, Dwarf_Die *die, const struct machine_state *state,
                        uint64_t frame_base, struct variable *variable)
{
    struct type *type =
        dwarf_hasattr(die, DW_AT_location) ? type_read_of(&file->reader, *die) : NULL;
    if (!type)
        return false;
    int line = 0;
    dwarf_decl_line(die, &line);
    *variable = (struct variable){.function = "",
                                  .type_name = type_name_of(&file->reader, *die),
                                  .file = type_store_name(file->reader.store, declaring_file(die)),
                                  .line = (uint32_t)line,
                                  .type = type,
                                  .is_movable = die_is_rust(die)};
    location_find(die, state, frame_base, type->size, variable);
    return variable->piece_count;
}

/* Rust's thread_local! and lazy_static! keep the value in a static of their own, within the one
 * that the programmer named. */
static void cut_generated_scopes(char *name)
{
    char *last = strrchr(name, ':');
    char *generated = strstr(name, "::{constant#");
    if (!generated && last && (strstr(last, "__RUST_STD_INTERNAL") || strcmp(last, ":VAL") == 0))
        generated = strstr(name, "::{");
    if (!generated)
        generated = strstr(name, "::__getit::");
    if (generated)
        *generated = '\0';
}

/* Frees the name. */
static const char *keep_name(struct data_file *file, char *name)
{
    cut_generated_scopes(name);
    char *shortened = type_name_shorten(name, false);
    const char *kept = type_store_name(file->reader.store, shortened);
    free(shortened);
    free(name);
    return kept;
}

bool data_file_variable(struct data_file *file, const struct machine_state *state, uint64_t address,
                        struct variable *variable)
{
    enum storage storage = state->tls_block ? STORAGE_THREAD : STORAGE_STATIC;
    uint64_t base = state->tls_block ? state->tls_block : state->bias;
    Dwarf_Die *die = data_file_entry(file, storage, address - base);
    if (die && dwarf_diename(die) && data_file_describe(file, die, state, 0, variable) &&
        variable_find_offset(variable, address, &(uint64_t){0})) {
        variable->name =
            keep_name(file, dwarf_names_qualify(&file->reader.names, *die, dwarf_diename(die)));
        return true;
    }
    variable->piece_count = 0;
    const struct range *extent;
    const char *symbol = data_file_symbol(file, storage, address - base, &extent);
    if (!symbol || !*symbol)
        return false;
    *variable =
        (struct variable){keep_name(file, demangle(symbol)),
                          "",
                          "",
                          file->module,
                          .piece_count = 1,
                          .pieces = {{0, extent->end - extent->start, true, base + extent->start}}};
    return true;
}

size_t data_file_read_constant(const struct data_file *file, uint64_t address, void *bytes,
                               size_t size)
{
    struct bytes contents = file->program->mapping;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->program->elf, i, &segment); i++) {
        uint64_t inner = address - segment.p_vaddr, offset = segment.p_offset + inner;
        if (segment.p_type == PT_LOAD && inner < segment.p_filesz && offset < contents.size) {
            size = MIN(size, MIN(segment.p_filesz - inner, contents.size - offset));
            memcpy(bytes, contents.data + offset, size);
            return size;
        }
    }
    return 0;
}

uint64_t data_file_exported(const struct data_file *file, const char *name)
{
    Elf_Data *symbols = elf_getdata(file->program->sections[SECTION_DYNSYM], NULL);
    struct bytes names = elf_image_section(file->program, SECTION_DYNSTR);
    GElf_Sym symbol;
    for (int number = 1; gelf_getsym(symbols, number, &symbol); number++) {
        const char *text = bytes_string(names, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF && text && strcmp(text, name) == 0)
            return symbol.st_value;
    }
    return 0;
}

bool data_file_changed(const struct data_file *file)
{
    return elf_image_changed(file->program) || (file->debug && elf_image_changed(file->debug)) ||
           dwarf_file_changed(&file->dwarf);
}

void data_file_close(struct data_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < STORAGE_COUNT; i++) {
        range_index_free(&file->objects[i]);
        range_index_free(&file->variables[i]);
    }
    map_free(&file->classes);
    map_free(&file->reader.types);
    dwarf_names_free(&file->reader.names);
    catalog_free(&file->reader.catalog);
    dwarf_file_close(&file->dwarf);
    symbol_table_free(file->functions);
    elf_image_close(file->debug);
    elf_image_close(file->program);
    free(file);
}
