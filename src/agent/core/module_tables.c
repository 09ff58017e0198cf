#include "agent/core/module_tables.h"

#include "agent/common/memory.h"
#include "agent/common/probe.h"
#include "agent/loader/loaded.h"

#include <stdatomic.h>

enum { MAX_SEARCHED = 128 };

/* What a search of a module found. Two threads may each have an entry for it, since none waits. */
static struct searched {
    _Atomic(const struct link_map *) module;
    _Atomic bool is_ready;
    struct unwind_tables tables;
} searched[MAX_SEARCHED];

static bool has_go_code(const struct link_map *module)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *start = (const uint8_t *)(module->l_addr + segments[i].p_vaddr);
        if (segments[i].p_type == PT_NOTE && loaded_protection(module, (uintptr_t)start) &&
            go_is_in_notes((struct cursor){start, start + segments[i].p_memsz, false}))
            return true;
    }
    return false;
}

/* The part of a segment that comes from the file. Empty if the program has protected some of it. */
static struct range readable_part(const struct link_map *module, const Elf64_Phdr *segment)
{
    uintptr_t start = module->l_addr + segment->p_vaddr, end = start + segment->p_filesz;
    if (segment->p_type != PT_LOAD)
        return (struct range){0};
    for (uintptr_t page = start & -(uintptr_t)SMALLEST_PAGE; page < end; page += SMALLEST_PAGE)
        if (!probe_is_readable(page))
            return (struct range){0};
    return (struct range){start, segment->p_filesz};
}

static void find_go_table(const struct link_map *module, struct unwind_tables *tables)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    for (size_t i = count; i-- && !tables->go.bytes;) {
        struct range data =
            segments[i].p_flags & PF_W ? readable_part(module, &segments[i]) : (struct range){0};
        const struct go_module *go =
            go_module_find((const uint64_t *)(data.start & ~7ul), data.size / 8, tables->address,
                           tables->address + tables->size);
        if (go)
            tables->go =
                (struct go_table){(const uint8_t *)go->table, go_module_table_size(go), go->text};
    }
}

static struct range code_of(const struct link_map *module)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    struct range code = {0};
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X))
            continue;
        uintptr_t start = module->l_addr + segments[i].p_vaddr;
        code.start = code.size ? code.start : start;
        code.size = start + segments[i].p_memsz - code.start;
    }
    return code;
}

/* Linkers put .eh_frame among the constants, which follow the code or come before it. */
static void make_index(const struct link_map *module, struct unwind_tables *tables)
{
    size_t count, functions = 0;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    struct range code = code_of(module);
    struct unwind_tables part;
    uint64_t section = 0;
    for (size_t i = count; i-- && !section;) {
        struct range data =
            segments[i].p_flags & PF_W ? (struct range){0} : readable_part(module, &segments[i]);
        if (!data.size)
            continue;
        part = (struct unwind_tables){tables->bytes, data.start + data.size - tables->address,
                                      .address = tables->address};
        section = eh_frame_locate(&part, data.start, data.start + data.size, code.start,
                                  code.start + code.size);
    }
    if (section)
        functions = eh_frame_make_index(&part, section, NULL, 0);
    if (functions && (tables->own_index = memory_map(functions * sizeof *tables->own_index))) {
        eh_frame_make_index(&part, section, tables->own_index, functions);
        tables->own_index_count = functions;
    }
}

struct unwind_tables module_tables_get(const struct link_map *module, const void *index)
{
    struct range extent = loaded_extent(module);
    struct unwind_tables tables = {(const uint8_t *)extent.start, extent.size, extent.start,
                                   .index_address = (uintptr_t)index};
    bool is_go = has_go_code(module);
    if (!is_go && eh_frame_has_index(&tables))
        return tables;
    for (const struct searched *entry = searched; entry < searched + MAX_SEARCHED; entry++)
        if (entry->module == module && entry->is_ready && entry->tables.address == extent.start &&
            entry->tables.size == extent.size)
            return entry->tables;

    for (struct searched *entry = searched; entry < searched + MAX_SEARCHED; entry++) {
        const struct link_map *none = NULL;
        if (!atomic_compare_exchange_strong(&entry->module, &none, module))
            continue;
        if (is_go)
            find_go_table(module, &tables);
        else
            make_index(module, &tables);
        entry->tables = tables;
        entry->is_ready = true;
        break;
    }
    return tables;
}

void module_tables_forget(const struct link_map *module)
{
    for (struct searched *entry = searched; entry < searched + MAX_SEARCHED; entry++) {
        if (entry->module != module)
            continue;
        if (entry->is_ready && entry->tables.own_index)
            SYSTEM_CALL(SYS_munmap, entry->tables.own_index,
                        entry->tables.own_index_count * sizeof *entry->tables.own_index);
        entry->is_ready = false;
        entry->module = NULL;
    }
}
