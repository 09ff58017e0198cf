#include "format/import/common/resolver.h"

#include "base/memory.h"
#include "base/order.h"
#include "format/library.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"

#include <gelf.h>
#include <string.h>

enum { MAX_FILE_NOTES = 5 };

struct mapped_file {
    const char *path, *build_id; /* as the profile has them; the path may be the binary's */
    bool is_program, is_opened, is_needed;
    struct elf_image *image; /* NULL if it cannot be read */
    VEC(GElf_Phdr) segments; /* of code */
    size_t returns, odd_returns;
    char *problem; /* why it gives no names; or NULL */
    struct symbol_file *symbols;
    uint32_t module;
};

void resolver_map(struct resolver *resolver, struct mapping mapping)
{
    struct builder *builder = resolver->builder;
    string_id path = builder_text(builder, mapping.path);
    string_id build_id = builder_text(builder, mapping.build_id);
    mapping.path = profile_text(builder->profile, path);
    mapping.build_id = profile_text(builder->profile, build_id);
    mapping.file = map_get_pointer(&resolver->files_by_name, map_pair(path, build_id));
    if (!mapping.file) {
        mapping.file = xcalloc(1, sizeof *mapping.file);
        *mapping.file = (struct mapped_file){.path = mapping.path, .build_id = mapping.build_id};
        map_put(&resolver->files_by_name, map_pair(path, build_id), (uintptr_t)mapping.file);
        VEC_PUSH(resolver->files, mapping.file);
    }
    VEC_PUSH(resolver->mappings, mapping);
}

static void read_image(struct mapped_file *file)
{
    if (file->is_opened)
        return;
    file->is_opened = true;
    struct error error;
    file_guard_enter();
    file->image = elf_image_open(file->path, ELF_MAP, &error);
    GElf_Phdr segment;
    for (int i = 0; file->image && gelf_getphdr(file->image->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            VEC_PUSH(file->segments, segment);
    file_guard_leave();
    if (!file->image)
        file->problem = xstrdup(error.message);
    else if (*file->build_id && strcmp(file->build_id, file->image->build_id) != 0)
        file->problem = xasprintf("%s is not the build that ran, whose build id is %s", file->path,
                                  file->build_id);
}

static void free_file(struct mapped_file *file)
{
    file_guard_enter();
    elf_image_close(file->image);
    file_guard_leave();
    symbol_file_close(file->symbols);
    VEC_FREE(file->segments);
    free(file->problem);
    free(file);
}

/* The file that is called like the binary, or else the first that is no library. */
static struct mapped_file *find_program(const struct resolver *resolver)
{
    VEC_EACH (file, resolver->files)
        if (resolver->binary && strcmp(basename((*file)->path), basename(resolver->binary)) == 0)
            return *file;
    VEC_EACH (file, resolver->files)
        if (*(*file)->path != '[' && !is_shared_library((*file)->path))
            return *file;
    return NULL;
}

static int compare_mappings(const void *a, const void *b)
{
    const struct mapping *left = a, *right = b;
    return ORDER(left->start, right->start);
}

bool resolver_seal(struct resolver *resolver, struct error *error)
{
    struct mapped_file *program = find_program(resolver);
    if (!program && resolver->binary) {
        resolver_map(resolver, (struct mapping){.path = resolver->binary, .build_id = ""});
        program = resolver->mappings.items[--resolver->mappings.count].file;
        read_image(program);
        VEC_EACH (segment, program->segments)
            resolver_map(resolver,
                         (struct mapping){segment->p_vaddr, segment->p_vaddr + segment->p_filesz,
                                          segment->p_offset, resolver->binary, "", NULL});
    }
    if (resolver->mappings.count)
        qsort(resolver->mappings.items, resolver->mappings.count, sizeof(struct mapping),
              compare_mappings);
    if (!program)
        return true;
    program->is_program = true;
    if (*program->path && !resolver->builder->profile->command.count)
        VEC_PUSH(resolver->builder->profile->command,
                 builder_text(resolver->builder, program->path));
    if (!resolver->binary)
        return true;
    program->path = resolver->binary;
    read_image(program);
    return program->image || FAIL(error, "--binary: %s", program->problem);
}

static const struct mapping *find_mapping(const struct resolver *resolver, uint64_t address)
{
    size_t low = 0, high = resolver->mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (resolver->mappings.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct mapping *mapping = low ? &resolver->mappings.items[low - 1] : NULL;
    return mapping && address < mapping->end && *mapping->file->path ? mapping : NULL;
}

static uint64_t file_offset(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}

static const GElf_Phdr *find_segment(const struct mapped_file *file, uint64_t offset)
{
    VEC_EACH (segment, file->segments)
        if (offset - segment->p_offset < segment->p_filesz)
            return segment;
    return NULL;
}

/* Whether x86 code can return to `at`: after a call, or into the C library's sigreturn. */
static bool follows_call(const uint8_t *at)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f};
    if (at[-5] == 0xe8 || memcmp(at, sigreturn, sizeof sigreturn) == 0)
        return true;
    for (int length = 2; length <= 7; length++)
        if (at[-length] == 0xff && (at[1 - length] & 0x38) == 0x10)
            return true;
    return false;
}

void resolver_check_return(struct resolver *resolver, uint64_t return_address)
{
    enum { MARGIN = 8 };
    const struct mapping *mapping = find_mapping(resolver, return_address - 1);
    if (!mapping)
        return;
    struct mapped_file *file = mapping->file;
    read_image(file);
    if (file->problem || *file->build_id)
        return;
    uint64_t offset = file_offset(mapping, return_address);
    struct bytes code = file->image->mapping;
    bool fits = find_segment(file, offset - 1) && offset >= MARGIN && offset < code.size - MARGIN;
    file_guard_enter();
    GElf_Ehdr header;
    if (fits && gelf_getehdr(file->image->elf, &header) &&
        (header.e_machine == EM_X86_64 || header.e_machine == EM_386))
        fits = follows_call(code.data + offset);
    file_guard_leave();
    file->returns++;
    file->odd_returns += !fits;
}

/* A runtime may fake the outermost return address of a stack, and a walk may go astray. */
static bool returns_fit(const struct mapped_file *file)
{
    return file->odd_returns * 4 <= file->returns || (file->odd_returns == 1 && file->returns > 2);
}

static void prepare(struct resolver *resolver, struct mapped_file *file)
{
    file->is_needed = true;
    read_image(file);
    if (!file->problem && !returns_fit(file))
        file->problem = xasprintf("%s is not the build that ran, since %zu of %zu return addresses "
                                  "follow no call in it",
                                  file->path, file->odd_returns, file->returns);
    struct error error;
    if (!file->problem && !(file->symbols = symbol_file_open(file->path, file->build_id, &error)))
        file->problem = xstrdup(error.message);
    file->module = builder_module(resolver->builder, file->path,
                                  file->symbols ? file->image->build_id : file->build_id);
    if (!file->symbols && file->module != PROFILE_NONE)
        resolver->builder->profile->modules.items[file->module].symbols = PROFILE_SYMBOLS_NONE;
}

static uint32_t add_location(struct resolver *resolver, uint64_t address)
{
    const struct mapping *mapping = find_mapping(resolver, address);
    if (!mapping) {
        resolver->unmapped++;
        return builder_code(resolver->builder, PROFILE_NONE, address, NULL, 0);
    }
    struct mapped_file *file = mapping->file;
    if (!file->is_needed)
        prepare(resolver, file);
    uint64_t offset = file_offset(mapping, address);
    const GElf_Phdr *segment = file->symbols ? find_segment(file, offset) : NULL;
    if (!segment)
        return builder_code(resolver->builder, file->module, offset, NULL, 0);
    const struct symbol_frame *frames;
    address = offset - segment->p_offset + segment->p_vaddr;
    size_t count = symbol_file_resolve(file->symbols, address, &frames);
    return builder_code(resolver->builder, file->module, address, frames, count);
}

uint32_t resolver_locate(struct resolver *resolver, uint64_t address)
{
    uint64_t number = map_get(&resolver->locations, address);
    if (!number)
        map_put(&resolver->locations, address,
                number = (uint64_t)add_location(resolver, address) + 1);
    return (uint32_t)(number - 1);
}

void resolver_end(struct resolver *resolver)
{
    size_t problems = 0;
    VEC_EACH (entry, resolver->files) {
        struct mapped_file *file = *entry;
        bool is_notable = file->is_needed && file->problem && *file->path != '[';
        if (is_notable && (file->is_program || ++problems <= MAX_FILE_NOTES))
            notes_add(&resolver->builder->profile->notes, NOTE_NAMES_MISSING,
                      "No names for %s: %s.%s", basename(file->path), file->problem,
                      file->is_program ? " Give the program that ran to --binary." : "");
        if (file->is_program && file->symbols && !*file->build_id && !file->returns)
            notes_add(&resolver->builder->profile->notes, NOTE_IMPORT,
                      "Names come from %s as it is now; the profile has nothing to check that "
                      "it is the build that ran.",
                      file->path);
        free_file(file);
    }
    if (problems > MAX_FILE_NOTES)
        notes_add(&resolver->builder->profile->notes, NOTE_IMPORT_UNNAMED_FILES,
                  "No names for %zu more files.", problems - MAX_FILE_NOTES);
    if (resolver->unmapped && resolver->unmapped == resolver->locations.count)
        notes_add(&resolver->builder->profile->notes, NOTE_NAMES_MISSING,
                  "The profile does not say which files its addresses are in, so "
                  "they have no names. --binary helps if the program is not "
                  "position-independent.");
    VEC_FREE(resolver->mappings);
    VEC_FREE(resolver->files);
    map_free(&resolver->files_by_name);
    map_free(&resolver->locations);
}
