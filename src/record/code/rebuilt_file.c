/* Makes an ELF file from a module in another process's memory. */
#include "record/code/mapped_file.h"

#include "base/memory.h"
#include "os/remote_memory.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_SEGMENTS = 32,
    MAX_DYNAMIC_ENTRIES = 256,
    MAX_FILE_BYTES = 512 << 20,
    PC_RELATIVE_32 = 0x1b, /* how .eh_frame_hdr points to .eh_frame */
};

struct rebuilder {
    pid_t pid;
    int file;
    uint64_t bias, size;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    VEC(Elf64_Shdr) sections;
    VEC(char) names;
};

static bool write_at(const struct rebuilder *rebuilder, uint64_t offset, const void *bytes,
                     size_t size)
{
    return pwrite(rebuilder->file, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool read_headers(struct rebuilder *rebuilder, uint64_t start)
{
    Elf64_Ehdr *header = &rebuilder->header;
    if (!remote_read(rebuilder->pid, start, header, sizeof *header) ||
        memcmp(header, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MAX_SEGMENTS ||
        !remote_read(rebuilder->pid, start + header->e_phoff, rebuilder->segments,
                     header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    for (const Elf64_Phdr *segment = rebuilder->segments;
         segment < rebuilder->segments + header->e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && !segment->p_offset) {
            rebuilder->bias = start - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static bool is_constant(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
           segment->p_offset < MAX_FILE_BYTES &&
           segment->p_filesz < MAX_FILE_BYTES - segment->p_offset;
}

static bool copy_segment(struct rebuilder *rebuilder, const Elf64_Phdr *segment)
{
    uint8_t chunk[16 * REMOTE_PAGE];
    for (uint64_t done = 0; done < segment->p_filesz; done += sizeof chunk) {
        size_t size = MIN(sizeof chunk, segment->p_filesz - done);
        if (!remote_read(rebuilder->pid, rebuilder->bias + segment->p_vaddr + done, chunk, size) ||
            !write_at(rebuilder, segment->p_offset + done, chunk, size))
            return false;
    }
    rebuilder->size = MAX(rebuilder->size, segment->p_offset + segment->p_filesz);
    return true;
}

static uint32_t add_name(struct rebuilder *rebuilder, const char *name)
{
    uint32_t offset = (uint32_t)rebuilder->names.count;
    do
        VEC_PUSH(rebuilder->names, *name);
    while (*name++);
    return offset;
}

/* It ends with its segment at the latest, and is left out if none holds it. */
static void add_section(struct rebuilder *rebuilder, const char *name, Elf64_Shdr section)
{
    for (size_t i = 0; i < rebuilder->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &rebuilder->segments[i];
        uint64_t distance = section.sh_addr - segment->p_vaddr;
        if (!is_constant(segment) || distance >= segment->p_filesz)
            continue;
        section.sh_name = add_name(rebuilder, name);
        section.sh_offset = segment->p_offset + distance;
        section.sh_size = MIN(section.sh_size, segment->p_filesz - distance);
        VEC_PUSH(rebuilder->sections, section);
        return;
    }
}

static Elf64_Shdr section_of(const Elf64_Phdr *segment, uint32_t type, uint64_t flags)
{
    return (Elf64_Shdr){.sh_type = type,
                        .sh_flags = flags,
                        .sh_addr = segment->p_vaddr,
                        .sh_size = segment->p_filesz,
                        .sh_addralign = type == SHT_NOTE ? segment->p_align : 1};
}

static void add_unwind_tables(struct rebuilder *rebuilder, const Elf64_Phdr *index)
{
    struct {
        uint8_t version, section_encoding, other_encodings[2];
        int32_t section;
    } head;
    if (!remote_read(rebuilder->pid, rebuilder->bias + index->p_vaddr, &head, sizeof head) ||
        head.section_encoding != PC_RELATIVE_32)
        return;
    add_section(rebuilder, ".eh_frame_hdr", section_of(index, SHT_PROGBITS, 0));
    add_section(rebuilder, ".eh_frame",
                (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                             .sh_addr = index->p_vaddr + 4 + (uint64_t)head.section,
                             .sh_size = UINT64_MAX});
}

/* The loader has relocated some of the addresses. 0 if there is no such entry. */
static uint64_t dynamic_address(const struct rebuilder *rebuilder, const Elf64_Dyn *entries,
                                Elf64_Sxword tag)
{
    for (; entries->d_tag != DT_NULL; entries++)
        if (entries->d_tag == tag)
            return entries->d_un.d_ptr -
                   (entries->d_un.d_ptr >= rebuilder->bias ? rebuilder->bias : 0);
    return 0;
}

/* Each of the loader's tables reaches to the next. */
static Elf64_Shdr dynamic_table(const struct rebuilder *rebuilder, const Elf64_Dyn *entries,
                                Elf64_Sxword tag, uint32_t type)
{
    static const Elf64_Sxword tables[] = {DT_SYMTAB, DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                          DT_VERDEF, DT_RELA,   DT_VERNEED, DT_JMPREL};
    Elf64_Shdr section = {.sh_type = type,
                          .sh_addr = dynamic_address(rebuilder, entries, tag),
                          .sh_size = UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        uint64_t other = dynamic_address(rebuilder, entries, tables[i]);
        if (other > section.sh_addr)
            section.sh_size = MIN(section.sh_size, other - section.sh_addr);
    }
    return section;
}

static void add_symbols(struct rebuilder *rebuilder, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES + 1] = {0};
    if (!remote_read(rebuilder->pid, rebuilder->bias + dynamic->p_vaddr, entries,
                     MIN(dynamic->p_filesz, MAX_DYNAMIC_ENTRIES * sizeof *entries)))
        return;
    Elf64_Shdr symbols = dynamic_table(rebuilder, entries, DT_SYMTAB, SHT_DYNSYM);
    symbols.sh_entsize = sizeof(Elf64_Sym);
    symbols.sh_size -= symbols.sh_size % symbols.sh_entsize;
    add_section(rebuilder, ".dynsym", symbols);
    add_section(rebuilder, ".dynstr", dynamic_table(rebuilder, entries, DT_STRTAB, SHT_STRTAB));
}

static bool add_segment(struct rebuilder *rebuilder, const Elf64_Phdr *segment)
{
    if (segment->p_type == PT_NOTE)
        add_section(rebuilder, ".note", section_of(segment, SHT_NOTE, 0));
    else if (segment->p_type == PT_GNU_EH_FRAME)
        add_unwind_tables(rebuilder, segment);
    else if (segment->p_type == PT_DYNAMIC)
        add_symbols(rebuilder, segment);
    else if (is_constant(segment) && (segment->p_flags & PF_X))
        add_section(rebuilder, ".text", section_of(segment, SHT_PROGBITS, SHF_EXECINSTR));
    return !is_constant(segment) || copy_segment(rebuilder, segment);
}

static bool write_headers(struct rebuilder *rebuilder)
{
    Elf64_Ehdr *header = &rebuilder->header;
    Elf64_Shdr names = {add_name(rebuilder, ".shstrtab"), SHT_STRTAB, .sh_offset = rebuilder->size};
    names.sh_size = rebuilder->names.count;
    header->e_shstrndx = (uint16_t)VEC_PUSH(rebuilder->sections, names);
    header->e_shnum = (uint16_t)rebuilder->sections.count;
    header->e_shentsize = sizeof names;
    header->e_shoff = roundup(names.sh_offset + names.sh_size, sizeof(uint64_t));
    return write_at(rebuilder, names.sh_offset, rebuilder->names.items, names.sh_size) &&
           write_at(rebuilder, header->e_shoff, rebuilder->sections.items,
                    header->e_shnum * sizeof names) &&
           write_at(rebuilder, 0, header, sizeof *header);
}

int mapped_file_rebuild(pid_t pid, uint64_t header)
{
    struct rebuilder rebuilder = {.pid = pid};
    if (!read_headers(&rebuilder, header) ||
        (rebuilder.file = memfd_create("module", MFD_CLOEXEC)) < 0)
        return -1;
    VEC_PUSH(rebuilder.sections, (Elf64_Shdr){add_name(&rebuilder, ""), .sh_type = SHT_NULL});
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < rebuilder.header.e_phnum; i++)
        is_whole = add_segment(&rebuilder, &rebuilder.segments[i]);
    is_whole = is_whole && write_headers(&rebuilder);
    VEC_FREE(rebuilder.sections);
    VEC_FREE(rebuilder.names);
    if (!is_whole)
        close(rebuilder.file);
    return is_whole ? rebuilder.file : -1;
}
