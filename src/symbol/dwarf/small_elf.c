#include "symbol/dwarf/small_elf.h"

#include <sys/param.h>

void buffer_add(byte_buffer *buffer, const void *bytes, size_t size)
{
    VEC_RESERVE(*buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

void buffer_add_number(byte_buffer *buffer, uint64_t number, size_t size)
{
    buffer_add(buffer, &number, size);
}

/* It has only the first `most` bytes of each section. */
static byte_buffer make(const struct small_section *sections, size_t count, size_t most)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr)};
    byte_buffer file = {0}, names = {0};
    VEC(Elf64_Shdr) table = {0};
    buffer_add(&file, &header, sizeof header);
    VEC_PUSH(names, 0);
    VEC_PUSH(table, (Elf64_Shdr){0});
    for (const struct small_section *section = sections; section < sections + count; section++) {
        size_t size = MIN(section->content.size, most);
        if (!size)
            continue;
        VEC_PUSH(table, (Elf64_Shdr){(uint32_t)names.count, SHT_PROGBITS, .sh_offset = file.count,
                                     .sh_size = size});
        buffer_add(&names, section->name, strlen(section->name) + 1);
        buffer_add(&file, section->content.data, size);
    }
    header.e_shstrndx = (uint16_t)VEC_PUSH(
        table, (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = file.count, .sh_size = names.count});
    buffer_add(&file, names.items, names.count);
    buffer_add_number(&file, 0, -file.count % sizeof(uint64_t));
    header.e_shoff = file.count;
    header.e_shnum = (uint16_t)table.count;
    buffer_add(&file, table.items, table.count * sizeof *table.items);
    memcpy(file.items, &header, sizeof header);
    VEC_FREE(table);
    VEC_FREE(names);
    return file;
}

byte_buffer small_elf_make(const struct small_section *sections, size_t count)
{
    return make(sections, count, SIZE_MAX);
}

Elf *small_elf_open(const struct small_section *sections, size_t count, byte_buffer *headers)
{
    *headers = make(sections, count, 1);
    Elf *elf = elf_memory((char *)headers->items, headers->count);
    for (size_t i = 0, number = 1; elf && i < count; i++)
        if (sections[i].content.size)
            section_set_content(elf_getscn(elf, number++), sections[i].content);
    return elf;
}
