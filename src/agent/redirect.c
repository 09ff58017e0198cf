#include "agent/redirect.h"

#include "agent/loaded.h"
#include "agent/next.h"
#include "wire/system.h"

#include <sys/auxv.h>

/* Keeps one run of pages writable at a time, since neighbouring words are written in a row. */
struct patcher {
    const struct link_map *module;
    struct range pages;
    int protection;
    bool failed;
};

static bool patcher_finish(struct patcher *patcher)
{
    if (patcher->pages.size)
        SYSTEM_CALL(SYS_mprotect, patcher->pages.start, patcher->pages.size, patcher->protection);
    patcher->pages = (struct range){0};
    return !patcher->failed;
}

/* Makes the words from `first` to `last` writable. They must lie in one section. */
static bool patcher_open(struct patcher *patcher, uintptr_t first, uintptr_t last)
{
    int protection = loaded_protection(patcher->module, first);
    if (range_holds(patcher->pages, first) || (protection & PROT_WRITE))
        return true;
    patcher_finish(patcher);
    uintptr_t page_size = getauxval(AT_PAGESZ), start = first & -page_size;
    struct range pages = {start, (last & -page_size) + page_size - start};
    /* Rights are only ever added, so a refusal leaves the pages as they were. */
    if (!protection ||
        SYSTEM_CALL(SYS_mprotect, pages.start, pages.size, protection | PROT_WRITE) != 0) {
        patcher->failed = true;
        return false;
    }
    patcher->pages = pages;
    patcher->protection = protection;
    return true;
}

static uintptr_t hook_for(uintptr_t real, const struct redirection *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (table[i].real && (uintptr_t)table[i].real == real)
            return (uintptr_t)table[i].hook;
    return 0;
}

bool redirect_symbols(const struct link_map *module, const struct redirection *table, size_t count)
{
    Elf64_Sym *symbols[2 * count]; /* the default version, and an old one */
    uintptr_t first = UINTPTR_MAX, last = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const struct redirection *row = &table[i / 2];
        symbols[i] = row->real ? loaded_version(module, row->name, i % 2) : NULL;
        uintptr_t word = symbols[i] ? (uintptr_t)&symbols[i]->st_value : 0;
        first = word && word < first ? word : first;
        last = word > last ? word : last;
    }
    struct patcher patcher = {.module = module};
    if (last && patcher_open(&patcher, first, last)) {
        for (size_t i = 0; i < 2 * count; i++) {
            uintptr_t hook =
                symbols[i] ? hook_for(module->l_addr + symbols[i]->st_value, table, count) : 0;
            if (hook)
                symbols[i]->st_value = hook - module->l_addr;
        }
    }
    return patcher_finish(&patcher);
}

/* Rules out nearly all of a large program's slots with one look. */
struct address_filter {
    bool may_match[1024];
};

static bool *filter_entry(struct address_filter *filter, uintptr_t address)
{
    return &filter->may_match[address / 16 % COUNT_OF(filter->may_match)];
}

struct relocations {
    const Elf64_Rela *entries;
    size_t first, count;
};

static void redirect_relocated(struct patcher *patcher, struct relocations relocations,
                               struct address_filter *filter, const struct redirection *table,
                               size_t count)
{
    for (size_t i = relocations.first; i < relocations.count; i++) {
        const Elf64_Rela *relocation = &relocations.entries[i];
        if (!relocation_stores_address(ELF64_R_TYPE(relocation->r_info)))
            continue;
        uintptr_t *slot = (uintptr_t *)(patcher->module->l_addr + relocation->r_offset), hook;
        if ((uintptr_t)slot % sizeof *slot == 0 && *filter_entry(filter, *slot) &&
            (hook = hook_for(*slot, table, count)) &&
            patcher_open(patcher, (uintptr_t)slot, (uintptr_t)slot))
            *slot = hook;
    }
}

bool redirect_slots(const struct redirection *table, size_t count)
{
    struct address_filter filter = {0};
    for (size_t i = 0; i < count; i++)
        *filter_entry(&filter, (uintptr_t)table[i].real) = true;

    bool succeeded = true;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (module == agent_module)
            continue;
        struct patcher patcher = {.module = module};
        /* The first DT_RELACOUNT entries name no symbol. */
        struct relocations data = {loaded_dynamic_address(module, DT_RELA),
                                   loaded_dynamic_value(module, DT_RELACOUNT),
                                   loaded_dynamic_value(module, DT_RELASZ) / sizeof(Elf64_Rela)};
        struct relocations calls = {loaded_dynamic_address(module, DT_JMPREL), 0,
                                    loaded_dynamic_value(module, DT_PLTRELSZ) / sizeof(Elf64_Rela)};
        redirect_relocated(&patcher, data, &filter, table, count);
        redirect_relocated(&patcher, calls, &filter, table, count);
        succeeded &= patcher_finish(&patcher);
    }
    return succeeded;
}

bool redirect_loader(const struct redirection *table, size_t count)
{
    struct patcher patcher = {.module = loaded_module_at(_r_debug.r_brk)};
    size_t segment_count;
    const Elf64_Phdr *segments = loaded_segments(patcher.module, &segment_count);
    for (size_t i = 0; i < segment_count; i++) {
        if (segments[i].p_type != PT_GNU_RELRO)
            continue;
        uintptr_t *words = (uintptr_t *)(patcher.module->l_addr + segments[i].p_vaddr), hook;
        for (uintptr_t *word = words; word < words + segments[i].p_memsz / sizeof *word; word++)
            if ((hook = hook_for(*word, table, count)) &&
                patcher_open(&patcher, (uintptr_t)word, (uintptr_t)word))
                *word = hook;
    }
    return patcher_finish(&patcher);
}
