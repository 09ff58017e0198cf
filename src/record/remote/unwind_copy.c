#include "record/remote/unwind_copy.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/vec.h"

#include <unistd.h>

enum { MAX_TABLE_BYTES = 512 << 20 };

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

static int compare_entries(const void *left, const void *right)
{
    const struct eh_index_entry *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* Appends an index to tables that hold only .eh_frame. */
static void add_index(struct unwind_tables *tables)
{
    uint64_t index_address = tables->address + tables->size;
    VEC(struct eh_index_entry) entries = {0};
    for (uint64_t entry = tables->address, next, start;
         (next = eh_frame_next(tables, entry, &start)); entry = next)
        if (start)
            VEC_PUSH(entries, (struct eh_index_entry){(int32_t)(start - index_address),
                                                      (int32_t)(entry - index_address)});
    if (!entries.count)
        return;
    qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);

    struct eh_index_header header = EH_INDEX_HEADER((uint32_t)entries.count);
    size_t entry_bytes = entries.count * sizeof *entries.items;
    uint8_t *bytes =
        xreallocarray((void *)tables->bytes, tables->size + sizeof header + entry_bytes, 1);
    memcpy(mempcpy(bytes + tables->size, &header, sizeof header), entries.items, entry_bytes);
    *tables = (struct unwind_tables){bytes, tables->size + sizeof header + entry_bytes,
                                     tables->address, index_address};
    VEC_FREE(entries);
}

static bool read_section(int descriptor, const GElf_Shdr *section,
                         const struct unwind_tables *tables)
{
    return pread(descriptor, (uint8_t *)tables->bytes + (section->sh_addr - tables->address),
                 section->sh_size, (off_t)section->sh_offset) == (ssize_t)section->sh_size;
}

struct unwind_tables unwind_copy(Elf *elf, int descriptor)
{
    GElf_Shdr frames = find_section(elf, ".eh_frame"), index = find_section(elf, ".eh_frame_hdr");
    if (gelf_getclass(elf) != ELFCLASS64 || !frames.sh_size || frames.sh_addr >> 48)
        return (struct unwind_tables){0};
    uint64_t distance = index.sh_addr > frames.sh_addr ? index.sh_addr - frames.sh_addr
                                                       : frames.sh_addr - index.sh_addr;
    if (!index.sh_size || distance > MAX_TABLE_BYTES)
        index = (GElf_Shdr){.sh_addr = frames.sh_addr};

    /* Both keep their distance. What lies between them is never touched, so it takes no memory. */
    uint64_t start = index.sh_addr < frames.sh_addr ? index.sh_addr : frames.sh_addr;
    uint64_t frames_end = frames.sh_addr + frames.sh_size,
             index_end = index.sh_addr + index.sh_size;
    size_t size = (frames_end > index_end ? frames_end : index_end) - start;
    struct unwind_tables tables = {xcalloc(size, 1), size, start,
                                   index.sh_size ? index.sh_addr : 0};
    if (!read_section(descriptor, &frames, &tables) || !read_section(descriptor, &index, &tables)) {
        free((void *)tables.bytes);
        return (struct unwind_tables){0};
    }
    if (!tables.index_address)
        add_index(&tables);
    return tables;
}
