/* Copies an ELF file's unwind tables into memory. Of large ones it copies only the index. */
#include "record/remote/code_file.h"

#include "base/memory.h"
#include "base/vec.h"
#include "record/remote/frame_reader.h"

#include <sys/param.h>
#include <unistd.h>

enum { MAX_TABLE_BYTES = 512 << 20, LARGE_TABLE_BYTES = 512 << 10 };

static GElf_Shdr find_section(Elf *elf, const char *wanted)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) == 0) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
            const char *name =
                gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
            if (name && strcmp(name, wanted) == 0 && header.sh_type != SHT_NOBITS &&
                header.sh_size <= MAX_TABLE_BYTES)
                return header;
        }
    }
    return (GElf_Shdr){0};
}

static void add_index(struct unwind_tables *tables, uint64_t section)
{
    size_t count = eh_frame_make_index(tables, section, NULL, 0);
    tables->own_index = xcalloc(count, sizeof *tables->own_index);
    tables->own_index_count = eh_frame_make_index(tables, section, tables->own_index, count);
}

static bool read_section(int descriptor, const GElf_Shdr *section,
                         const struct unwind_tables *tables)
{
    return pread(descriptor, (uint8_t *)tables->bytes + (section->sh_addr - tables->address),
                 section->sh_size, (off_t)section->sh_offset) == (ssize_t)section->sh_size;
}

/* Zeroed if the entries must be copied too. */
static struct unwind_tables copy_index(int descriptor, const GElf_Shdr *frames,
                                       const GElf_Shdr *index)
{
    struct unwind_tables tables = {xmalloc(index->sh_size), index->sh_size, index->sh_addr,
                                   .index_address = index->sh_addr};
    if (read_section(descriptor, index, &tables) && eh_frame_has_index(&tables) &&
        (tables.reader = frame_reader_open(descriptor, frames, tables.address)))
        return tables;
    free((void *)tables.bytes);
    return (struct unwind_tables){0};
}

static struct unwind_tables copy_eh_frame(Elf *elf, int descriptor)
{
    GElf_Shdr frames = find_section(elf, ".eh_frame"), index = find_section(elf, ".eh_frame_hdr");
    if (gelf_getclass(elf) != ELFCLASS64 || !frames.sh_size || frames.sh_addr >> 48)
        return (struct unwind_tables){0};
    uint64_t distance = MAX(index.sh_addr, frames.sh_addr) - MIN(index.sh_addr, frames.sh_addr);
    if (!index.sh_size || distance > MAX_TABLE_BYTES)
        index = (GElf_Shdr){.sh_addr = frames.sh_addr};

    if (index.sh_size && frames.sh_size >= LARGE_TABLE_BYTES) {
        struct unwind_tables tables = copy_index(descriptor, &frames, &index);
        if (tables.size)
            return tables;
    }

    /* Both keep their distance. What lies between them is never touched, so it takes no memory. */
    uint64_t start = MIN(index.sh_addr, frames.sh_addr);
    size_t size = MAX(frames.sh_addr + frames.sh_size, index.sh_addr + index.sh_size) - start;
    struct unwind_tables tables = {xcalloc(size, 1), size, start,
                                   .index_address = index.sh_size ? index.sh_addr : 0};
    if (!read_section(descriptor, &frames, &tables) || !read_section(descriptor, &index, &tables)) {
        free((void *)tables.bytes);
        return (struct unwind_tables){0};
    }
    if (!eh_frame_has_index(&tables))
        add_index(&tables, frames.sh_addr);
    return tables;
}

/* For the caller to free. NULL unless one segment has it all. */
static void *copy_range(const struct code_file *file, int descriptor, uint64_t address,
                        uint64_t size)
{
    VEC_EACH (segment, file->segments) {
        uint64_t distance = address - segment->address;
        if (distance >= segment->size || size > segment->size - distance || size > MAX_TABLE_BYTES)
            continue;
        void *bytes = xmalloc(size);
        if (pread(descriptor, bytes, size, (off_t)(segment->offset + distance)) == (ssize_t)size)
            return bytes;
        free(bytes);
    }
    return NULL;
}

/* In a position-independent file, some linkers leave pointers to the loader altogether. */
static void relocate(Elf *elf, uint64_t *words, uint64_t address, size_t count)
{
    GElf_Shdr header;
    GElf_Rela entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        Elf_Data *entries = elf_getdata(section, NULL);
        for (int i = 0; gelf_getrela(entries, i, &entry); i++)
            if (!GELF_R_SYM(entry.r_info) && (entry.r_offset - address) / 8 < count)
                words[(entry.r_offset - address) / 8] = (uint64_t)entry.r_addend;
    }
}

static struct go_table copy_go_table(const struct code_file *file, Elf *elf, int descriptor)
{
    struct go_table table = {0};
    const struct code_segment *segments = file->segments.items;
    for (size_t i = file->segments.count; i-- && segments[i].is_writable && !table.bytes;) {
        uint64_t start = roundup(segments[i].address, 8);
        size_t count = segments[i].size > 8 ? segments[i].size / 8 - 1 : 0;
        uint64_t *words = copy_range(file, descriptor, start, 8 * count);
        if (!words)
            continue;
        relocate(elf, words, start, count);
        const struct go_module *go = go_module_find(words, count, segments[0].address,
                                                    segments[i].address + segments[i].size);
        if (go && (table.bytes = copy_range(file, descriptor, go->table, go_module_table_size(go))))
            table = (struct go_table){table.bytes, go_module_table_size(go), go->text};
        free(words);
    }
    return table;
}

void unwind_copy(struct code_file *file, Elf *elf, int descriptor)
{
    file->tables = copy_eh_frame(elf, descriptor);
    if (find_section(elf, ".go.buildinfo").sh_size)
        file->tables.go = copy_go_table(file, elf, descriptor);
}

void unwind_copy_free(struct unwind_tables *tables)
{
    free((void *)tables->bytes);
    frame_reader_close(tables->reader);
    free(tables->own_index);
    free((void *)tables->go.bytes);
}
