#include "symbol/symbol_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_index.h"
#include "symbol/elf/constant_text.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <string.h>

typedef struct elf_image *debug_finder(const char *build_id, const struct elf_image *stripped);

struct symbol_file {
    struct elf_image *program, *debug; /* either may be NULL */
    debug_finder *find_debug;
    bool is_glibc, debug_searched, dwarf_opened;
    struct symbol_table *symbols; /* NULL until the first look-up */
    struct dwarf_index *dwarf;
    struct frame_list result;
};

static struct symbol_file *open_with(debug_finder *find_debug, const char *path,
                                     const char *build_id, struct error *error)
{
    file_guard_enter();
    struct elf_image *program = debug_search_program(path, build_id, ELF_COPY_IF_SMALL, error);
    struct elf_image *debug = program ? NULL : find_debug(build_id, NULL);
    file_guard_leave();
    if (!program && !debug)
        return NULL;
    struct symbol_file *file = xmalloc(sizeof *file);
    *file = (struct symbol_file){.program = program,
                                 .debug = debug,
                                 .find_debug = find_debug,
                                 .is_glibc = strcmp(basename(path), "libc.so.6") == 0 ||
                                             text_starts_with(basename(path), "ld-linux")};
    return file;
}

struct symbol_file *symbol_file_open(const char *path, const char *build_id, struct error *error)
{
    return open_with(debug_search, path, build_id, error);
}

struct symbol_file *symbol_file_open_locally(const char *path, const char *build_id,
                                             struct error *error)
{
    return open_with(debug_search_locally, path, build_id, error);
}

static void build_indexes(struct symbol_file *file)
{
    if (!file->debug_searched && file->program && !file->program->sections[SECTION_INFO])
        file->debug = file->find_debug(file->program->build_id, file->program);
    file->debug_searched = true;

    bool symbols_from_debug =
        !file->program || (!file->program->sections[SECTION_SYMTAB] && file->debug &&
                           file->debug->sections[SECTION_SYMTAB]);
    file->symbols =
        symbol_table_new(symbols_from_debug ? file->debug : file->program, file->program);
}

/* glibc's functions at the root of every stack. Their lines tell nothing, and for them alone it is
 * not worth unpacking its debug information, which takes longer than many a program. */
static bool is_start_up(const struct function_name *symbol)
{
    static const char *const names[] = {
        "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3", "__clone",
        "__clone3"};
    for (size_t i = 0; symbol && i < COUNT_OF(names); i++)
        if (strcmp(symbol->readable, names[i]) == 0)
            return true;
    return false;
}

static void drop_indexes(struct symbol_file *file)
{
    dwarf_index_free(file->dwarf);
    symbol_table_free(file->symbols);
    file->dwarf = NULL;
    file->dwarf_opened = false;
    file->symbols = NULL;
}

static void look_up(struct symbol_file *file, uint64_t address, bool may_open_dwarf)
{
    if (!file->symbols)
        build_indexes(file);
    /* The symbol table names the outermost frame, so that debug information does not rename it. */
    const struct function_name *symbol = symbol_table_find(file->symbols, address);
    bool wants_lines = !file->is_glibc || !is_start_up(symbol);
    if (wants_lines && may_open_dwarf && !file->dwarf_opened) {
        file->dwarf = dwarf_index_new(file->debug ? file->debug : file->program, file->program,
                                      file->symbols);
        file->dwarf_opened = true;
    }
    if (wants_lines && file->dwarf)
        dwarf_index_resolve(file->dwarf, address, symbol, &file->result);
    if (symbol && !file->result.frames.count)
        VEC_PUSH(file->result.frames,
                 (struct symbol_frame){symbol->readable, symbol->linkage, "", 0});
}

static void close_image(struct elf_image **image)
{
    elf_image_close(*image);
    *image = NULL;
}

struct question {
    struct symbol_file *file;
    uint64_t address;
    bool may_open_dwarf;
};

static void answer(void *context)
{
    const struct question *question = context;
    look_up(question->file, question->address, question->may_open_dwarf);
}

/* Where memory is short it does without lines, and then without names. An index that was left half
 * changed cannot be freed. */
static void look_up_within_memory(struct symbol_file *file, uint64_t address, bool may_open_dwarf)
{
    while (!headroom_try(answer, &(struct question){file, address, may_open_dwarf})) {
        bool had_lines = file->dwarf || (may_open_dwarf && !file->dwarf_opened);
        *file = (struct symbol_file){.program = had_lines ? file->program : NULL,
                                     .debug = had_lines ? file->debug : NULL,
                                     .is_glibc = file->is_glibc,
                                     .debug_searched = true,
                                     .dwarf_opened = true};
        if (!had_lines)
            return;
    }
}

/* If a file changed under the look-up, forgets that file and all that was read, and fails. */
static bool look_up_intact(struct symbol_file *file, uint64_t address, bool may_open_dwarf)
{
    file_guard_enter();
    look_up_within_memory(file, address, may_open_dwarf);
    bool program_changed = file->program && elf_image_changed(file->program);
    bool debug_changed = file->debug && elf_image_changed(file->debug);
    bool known_change =
        program_changed || debug_changed || (file->dwarf && dwarf_index_changed(file->dwarf));
    if (!file_guard_leave() && !known_change)
        return true;

    /* A fault with no known cause, such as a disk error, may have been in any mapping. */
    file_guard_enter();
    file->result.frames.count = 0;
    drop_indexes(file);
    if (program_changed || (!known_change && file->program && file->program->mapping.data))
        close_image(&file->program);
    if (debug_changed || !known_change)
        close_image(&file->debug);
    file_guard_leave();
    return false;
}

static size_t resolve(struct symbol_file *file, uint64_t address, bool may_open_dwarf,
                      const struct symbol_frame **frames)
{
    file->result.frames.count = 0;
    for (int attempt = 0; attempt < 2 && (file->program || file->debug); attempt++)
        if (look_up_intact(file, address, may_open_dwarf))
            break;
    *frames = file->result.frames.items;
    return file->result.frames.count;
}

size_t symbol_file_resolve(struct symbol_file *file, uint64_t address,
                           const struct symbol_frame **frames)
{
    return resolve(file, address, true, frames);
}

size_t symbol_file_resolve_quickly(struct symbol_file *file, uint64_t address,
                                   const struct symbol_frame **frames)
{
    return resolve(file, address, false, frames);
}

bool symbol_file_find_bounds(struct symbol_file *file, uint64_t address, uint64_t *start,
                             uint64_t *end)
{
    if (!file->symbols)
        resolve(file, address, false, &(const struct symbol_frame *){NULL});
    return file->symbols && symbol_table_find_bounds(file->symbols, address, start, end);
}

char *symbol_file_suppressions(const struct symbol_file *file, const char *unknown)
{
    static const char function[] = "__lsan_default_suppressions";
    enum { MOST_BYTES = 1 << 20 };
    char *copy = NULL;
    file_guard_enter();
    if (file->program && !file->is_glibc && constant_text_has_function(file->program, function)) {
        struct elf_image *whole = elf_image_open(file->program->path, ELF_MAP, &(struct error){0});
        const char *text = whole && strcmp(whole->build_id, file->program->build_id) == 0
                               ? constant_text_of(whole, function)
                               : NULL;
        copy = xstrdup(text && strlen(text) <= MOST_BYTES ? text : unknown);
        elf_image_close(whole);
    }
    file_guard_leave();
    return copy;
}

bool symbol_file_is_glibc(const struct symbol_file *file)
{
    return file->is_glibc;
}

bool symbol_file_has_lines(const struct symbol_file *file)
{
    return file->dwarf;
}

bool symbol_file_lacks_parts(const struct symbol_file *file)
{
    return file->dwarf && dwarf_index_lacks_parts(file->dwarf);
}

const char *symbol_file_origin(const struct symbol_file *file)
{
    return file->debug ? file->debug->path : file->program ? file->program->path : "";
}

void symbol_file_release_pages(const struct symbol_file *file)
{
    file_guard_enter();
    if (file->program)
        elf_image_release_pages(file->program);
    if (file->debug)
        elf_image_release_pages(file->debug);
    file_guard_leave();
}

void symbol_file_close(struct symbol_file *file)
{
    if (!file)
        return;
    file_guard_enter();
    drop_indexes(file);
    elf_image_close(file->program);
    elf_image_close(file->debug);
    file_guard_leave();
    VEC_FREE(file->result.frames);
    free(file);
}
