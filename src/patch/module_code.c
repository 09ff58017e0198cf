#include "patch/module_code.h"

#include <sys/param.h>

static const GElf_Phdr *segment_at(const struct module_code *code, uint64_t address)
{
    VEC_EACH (segment, code->segments)
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

struct module_code module_code_read(const struct elf_image *image, const struct elf_image *debug)
{
    const struct elf_image *named = debug && debug->sections[SECTION_SYMTAB] ? debug : image;
    bool has_all = named->sections[SECTION_SYMTAB];
    struct module_code code = {
        .image = image,
        .symbols = elf_image_section(named, has_all ? SECTION_SYMTAB : SECTION_DYNSYM),
        .names = elf_image_section(named, has_all ? SECTION_STRTAB : SECTION_DYNSTR),
        .has_all_symbols = has_all};
    uint64_t index_address = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            index_address = segment.p_vaddr;
        if (segment.p_type != PT_LOAD || segment.p_offset > image->mapping.size ||
            segment.p_vaddr >> 62)
            continue;
        segment.p_filesz = MIN(segment.p_filesz, image->mapping.size - segment.p_offset);
        VEC_PUSH(code.segments, segment);
    }
    const GElf_Phdr *holder = segment_at(&code, index_address);
    if (holder)
        code.tables = (struct unwind_tables){.bytes = image->mapping.data + holder->p_offset,
                                             .size = holder->p_filesz,
                                             .address = holder->p_vaddr,
                                             .index_address = index_address};
    return code;
}

void module_code_free(struct module_code *code)
{
    VEC_FREE(code->segments);
    range_index_free(&code->symbol_extents);
}

struct bytes module_code_bytes(const struct module_code *code, uint64_t address, uint64_t most)
{
    const GElf_Phdr *segment = segment_at(code, address);
    if (!segment)
        return (struct bytes){0};
    uint64_t offset = address - segment->p_vaddr;
    return (struct bytes){code->image->mapping.data + segment->p_offset + offset,
                          MIN(most, segment->p_filesz - offset)};
}

struct bytes module_code_text(const struct module_code *code, uint64_t address, uint64_t most)
{
    const GElf_Phdr *segment = segment_at(code, address);
    return segment && segment->p_flags & PF_X ? module_code_bytes(code, address, most)
                                              : (struct bytes){0};
}

bool module_code_decode(const struct module_code *code, uint64_t address,
                        struct instruction *instruction)
{
    enum { LONGEST_INSTRUCTION = 15 };
    return decode(module_code_text(code, address, LONGEST_INSTRUCTION), address, instruction);
}

struct extent module_code_around(const struct module_code *code, struct extent extent,
                                 uint64_t reach)
{
    const GElf_Phdr *segment = segment_at(code, extent.start);
    if (!segment)
        return (struct extent){0};
    uint64_t before = MIN(reach, extent.start - segment->p_vaddr), start = extent.start - before;
    uint64_t size = before + MIN(extent.size, segment->p_filesz) + reach;
    return (struct extent){start, module_code_text(code, start, size).size};
}

struct extent module_code_function(const struct module_code *code, uint64_t address)
{
    struct unwind_function function;
    return code->tables.size && eh_frame_find(&code->tables, address, &function)
               ? (struct extent){function.start, function.end - function.start}
               : (struct extent){0};
}

/* The C runtime's functions state no size, and lie right before the program's first. */
void module_code_index_symbols(struct module_code *code)
{
    enum { MOST_UNSIZED_BYTES = 128 };
    struct range_index *index = &code->symbol_extents;
    Elf64_Sym symbol;
    for (size_t at = 0; module_code_next_function(code, &at, &symbol);)
        range_index_add(index, symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                        symbol.st_size ? (uint32_t)(at / sizeof symbol) : 0);
    range_index_sort(index);
    for (size_t i = 1; i < index->ranges.count; i++) {
        struct range *range = &index->ranges.items[i - 1];
        if (!range->value && range[1].start - range->start - 1 < MOST_UNSIZED_BYTES)
            range->end = range[1].start;
    }
}

struct extent module_code_any_function(const struct module_code *code, uint64_t address)
{
    struct extent found = module_code_function(code, address);
    if (!found.size && code->symbol_extents.ranges.count) {
        const struct range *range = range_index_find(&code->symbol_extents, address);
        return range ? (struct extent){range->start, range->end - range->start} : found;
    }
    Elf64_Sym symbol;
    for (size_t at = 0; !found.size && module_code_next_function(code, &at, &symbol);)
        if (address - symbol.st_value < symbol.st_size)
            found = (struct extent){symbol.st_value, symbol.st_size};
    return found;
}
