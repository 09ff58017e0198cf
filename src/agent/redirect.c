#include "agent/redirect.h"

#include "agent/loaded.h"
#include "agent/next.h"
#include "wire/system.h"

#include <sys/auxv.h>

/* Keeps one page writable at a time, since neighbouring words are written in a row. */
struct patcher {
    const struct link_map *module;
    uintptr_t page;
    int protection;
    bool failed;
};

static bool protect_page(uintptr_t page, int protection)
{
    return SYSTEM_CALL(SYS_mprotect, page, getauxval(AT_PAGESZ), protection) == 0;
}

static bool patcher_finish(struct patcher *patcher)
{
    if (patcher->page)
        protect_page(patcher->page, patcher->protection);
    patcher->page = 0;
    return !patcher->failed;
}

static void patch(struct patcher *patcher, uintptr_t *word, uintptr_t value)
{
    uintptr_t page = (uintptr_t)word & ~(getauxval(AT_PAGESZ) - 1);
    int protection = loaded_protection(patcher->module, (uintptr_t)word);
    if (page != patcher->page && !(protection & PROT_WRITE)) {
        patcher_finish(patcher);
        /* Rights are only ever added, so a refusal leaves the page as it was. */
        if (!protection || !protect_page(page, protection | PROT_WRITE)) {
            patcher->failed = true;
            return;
        }
        patcher->page = page;
        patcher->protection = protection;
    }
    *word = value;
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
    struct patcher patcher = {.module = module};
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = table[i].real ? loaded_function(module, table[i].name) : NULL;
        uintptr_t hook = symbol ? hook_for(module->l_addr + symbol->st_value, table, count) : 0;
        if (hook)
            patch(&patcher, &symbol->st_value, hook - module->l_addr);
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
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64)
            continue;
        uintptr_t *slot = (uintptr_t *)(patcher->module->l_addr + relocation->r_offset), hook;
        if ((uintptr_t)slot % sizeof *slot == 0 && *filter_entry(filter, *slot) &&
            (hook = hook_for(*slot, table, count)))
            patch(patcher, slot, hook);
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
