#include "source/assembly/binary.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"
#include "symbol/elf/plt.h"
#include "symbol/elf/range_index.h"
#include "symbol/names/demangle.h"

#include <inttypes.h>

#define ADVICE "give --symbols the build that ran, or a folder that has it"

enum { STUB_BYTES = 16 };

struct binary {
    const char *name; /* the module's, without its folder */
    bool is_proven;
    struct elf_image *image, *debug; /* the second may be NULL */
    struct module_code code;
    struct symbol_file *symbols;
    struct disassembler *disassembler;
    struct range_index variables; /* the values are the offsets of their names */
};

/* Without a build id, a file that was written after the recording is taken for another build. */
static bool check_image(const struct profile *profile, const struct elf_image *image,
                        bool is_proven, struct error *error)
{
    const struct timespec *date = &image->status.st_mtim;
    uint64_t written = (uint64_t)date->tv_sec * 1000000000 + (uint64_t)date->tv_nsec;
    if (image->lacks_code)
        return FAIL(error, "%s is a debug file, which has no code; " ADVICE, image->path);
    if (!is_proven && (*image->build_id || written > profile->start_unix_ns + profile->duration_ns))
        return FAIL(error,
                    "%s has no build id in the profile, and may have been rebuilt; record again",
                    image->path);
    return gelf_getclass(image->elf) == ELFCLASS64 ||
           FAIL(error, "%s is no 64-bit file", image->path);
}

static void index_variables(struct binary *binary)
{
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= binary->code.symbols.size; at += sizeof symbol) {
        memcpy(&symbol, binary->code.symbols.data + at, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF)
            range_index_add(&binary->variables, symbol.st_value, symbol.st_value + symbol.st_size,
                            symbol.st_name);
    }
    range_index_sort(&binary->variables);
}

static bool open_code(struct binary *binary, const struct profile *profile,
                      const struct profile_module *module, struct binary_options options,
                      struct error *error)
{
    const char *build_id = profile_text(profile, module->build_id);
    struct error cause;
    binary->image =
        debug_search_program(profile_text(profile, module->path), build_id, ELF_MAP, &cause);
    if (!binary->image && options.may_download)
        binary->image = debug_download_program(build_id);
    if (!binary->image)
        return FAIL(error, "%s%s", cause.message, binary->is_proven ? "; " ADVICE : "");
    if (!check_image(profile, binary->image, binary->is_proven, error) ||
        !(binary->disassembler = disassembler_open(binary->image->machine, options.syntax, error)))
        return false;
    if (!binary->image->sections[SECTION_SYMTAB])
        binary->debug = debug_search_locally(build_id, binary->image);
    binary->code = module_code_read(binary->image, binary->debug);
    index_variables(binary);
    return true;
}

struct binary *binary_open(const struct profile *profile, uint32_t index,
                           struct binary_options options, struct error *error)
{
    const struct profile_module *module = &profile->modules.items[index];
    struct binary *binary = xcalloc(1, sizeof *binary);
    binary->name = basename(
        profile_text(profile, options.uses_alias && module->alias ? module->alias : module->path));
    binary->is_proven = module->build_id;
    file_guard_enter();
    bool ok = open_code(binary, profile, module, options, error);
    file_guard_leave();
    if (ok)
        binary->symbols = (module->symbols == PROFILE_SYMBOLS_LINES ? symbol_file_open
                                                                    : symbol_file_open_locally)(
            binary->image->path, binary->image->build_id, error);
    if (binary->symbols)
        return binary;
    binary_close(binary);
    return NULL;
}

bool binary_is_proven(const struct binary *binary)
{
    return binary->is_proven;
}

struct extent binary_function(struct binary *binary, uint64_t address)
{
    struct extent extent = {0};
    uint64_t end;
    if (symbol_file_find_bounds(binary->symbols, address, &extent.start, &end))
        extent.size = end - extent.start;
    file_guard_enter();
    if (plt_find(binary->image, address, &(struct plt_target){0}))
        extent = (struct extent){address & -(uint64_t)STUB_BYTES, STUB_BYTES};
    else if (!extent.size)
        extent = module_code_function(&binary->code, address);
    file_guard_leave();
    extent.size = module_code_text(&binary->code, extent.start, extent.size).size;
    return extent_holds(extent, address) ? extent : (struct extent){0};
}

struct extent binary_code_around(const struct binary *binary, struct extent extent, uint64_t reach)
{
    return module_code_around(&binary->code, extent, reach);
}

struct decoded binary_decode(struct binary *binary, uint64_t address, uint64_t end)
{
    struct bytes code = module_code_text(&binary->code, address, end - address);
    if (!code.size)
        return (struct decoded){0};
    file_guard_enter();
    struct decoded decoded = disassemble(binary->disassembler, code, address);
    file_guard_leave();
    return decoded;
}

struct symbol_file *binary_symbols(const struct binary *binary)
{
    return binary->symbols;
}

/* Frees `name`. */
static char *add_offset(char *name, uint64_t offset)
{
    char *whole = offset ? xasprintf("%s+0x%" PRIx64, name, offset) : xstrdup(name);
    free(name);
    return whole;
}

static char *name_code(struct binary *binary, uint64_t address)
{
    const struct symbol_frame *frames;
    uint64_t start = address, end;
    symbol_file_find_bounds(binary->symbols, address, &start, &end);
    size_t count = symbol_file_resolve_quickly(binary->symbols, address, &frames);
    if (!count)
        return add_offset(xstrdup(binary->name), address);
    const struct symbol_frame *outermost = &frames[count - 1];
    const char *part = strstr(outermost->linkage_name, ".cold");
    return add_offset(xasprintf("%s%s", outermost->name, part ? part : ""), address - start);
}

static char *name_data(struct binary *binary, uint64_t address, const struct decoded *decoded)
{
    const struct range *variable = range_index_find(&binary->variables, decoded->target);
    file_guard_enter();
    const char *symbol = variable ? bytes_string(binary->code.names, variable->value)
                         : decoded->is_call
                             ? plt_find_callee(binary->image, address + decoded->size - 1)
                             : NULL;
    char *name = symbol && *symbol ? demangle(symbol) : NULL;
    file_guard_leave();
    return name && variable ? add_offset(name, decoded->target - variable->start) : name;
}

char *binary_name_target(struct binary *binary, uint64_t address, const struct decoded *decoded)
{
    if (decoded->reference == REFERS_TO_NOTHING)
        return NULL;
    return decoded->reference == REFERS_TO_DATA ? name_data(binary, address, decoded)
                                                : name_code(binary, decoded->target);
}

bool binary_has_changed(const struct binary *binary)
{
    file_guard_enter();
    bool has_changed = elf_image_changed(binary->image);
    return file_guard_leave() || has_changed;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    symbol_file_close(binary->symbols);
    disassembler_close(binary->disassembler);
    range_index_free(&binary->variables);
    module_code_free(&binary->code);
    file_guard_enter();
    elf_image_close(binary->debug);
    elf_image_close(binary->image);
    file_guard_leave();
    free(binary);
}
