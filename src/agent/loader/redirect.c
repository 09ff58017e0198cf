#include "agent/loader/redirect.h"

#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "wire/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>

/* Keeps one run of pages writable at a time, since neighbouring words are written in a row. */
struct patcher {
    const struct link_map *module;
    struct range pages;
    int protection;
    bool failed;
};

/* Holds libc's symbols open between redirect_begin_many and redirect_end_many. */
static struct patcher many;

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
    if (range_holds(many.pages, first) && range_holds(many.pages, last))
        return true;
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

void redirect_begin_many(void)
{
    uintptr_t symbols = (uintptr_t)loaded_dynamic_address(libc_module, DT_SYMTAB),
              names = (uintptr_t)loaded_dynamic_address(libc_module, DT_STRTAB);
    struct patcher patcher = {.module = libc_module};
    /* Linkers put the names next. They keep other patchers' pages apart from these. */
    if (__libc_single_threaded && symbols < names &&
        loaded_dynamic_value(libc_module, DT_STRSZ) > getauxval(AT_PAGESZ) &&
        loaded_protection(libc_module, names - 1) == loaded_protection(libc_module, symbols) &&
        patcher_open(&patcher, symbols, names - 1))
        many = patcher;
}

void redirect_end_many(void)
{
    patcher_finish(&many);
}

static uintptr_t hook_for(uintptr_t real, const struct redirection *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (table[i].real && (uintptr_t)table[i].real == real)
            return (uintptr_t)table[i].hook;
    return 0;
}

/* For each row in turn, its default version and then an old one. */
static Elf64_Sym *symbol_of(const struct link_map *module, const struct redirection *table,
                            size_t index)
{
    const struct redirection *row = &table[index / 2];
    return row->real ? loaded_version(module, row->name, index % 2) : NULL;
}

bool redirect_symbols(const struct link_map *module, const struct redirection *table, size_t count)
{
    uintptr_t first = UINTPTR_MAX, last = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const Elf64_Sym *symbol = symbol_of(module, table, i);
        uintptr_t word = symbol ? (uintptr_t)&symbol->st_value : 0;
        first = word && word < first ? word : first;
        last = word > last ? word : last;
    }
    struct patcher patcher = {.module = module};
    if (last && patcher_open(&patcher, first, last)) {
        for (size_t i = 0; i < 2 * count; i++) {
            Elf64_Sym *symbol = symbol_of(module, table, i);
            uintptr_t hook = symbol ? hook_for(module->l_addr + symbol->st_value, table, count) : 0;
            if (hook)
                symbol->st_value = hook - module->l_addr;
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

static void redirect_relocated(struct patcher *patcher, struct relocations relocations,
                               struct address_filter *filter, const struct redirection *table,
                               size_t count)
{
    for (size_t i = 0; i < relocations.count; i++) {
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
    for (const struct r_debug *space = loaded_first_namespace(); space;
         space = loaded_next_namespace(space)) {
        for (const struct link_map *module = space->r_map; module; module = module->l_next) {
            if (module == agent_module)
                continue;
            struct patcher patcher = {.module = module};
            redirect_relocated(&patcher, loaded_data_relocations(module), &filter, table, count);
            redirect_relocated(&patcher, loaded_call_relocations(module), &filter, table, count);
            succeeded &= patcher_finish(&patcher);
        }
    }
    return succeeded;
}

bool redirect_libc(const struct redirection *table, size_t count)
{
    bool has_symbols = redirect_symbols(libc_module, table, count);
    return redirect_slots(table, count) && has_symbols;
}

/* The loader binds a hidden symbol to the value in the module's own table, with no search. */
static void redirect_named(struct patcher *patcher, struct relocations relocations,
                           const struct redirection *table, size_t count)
{
    Elf64_Sym *symbols = loaded_dynamic_address(patcher->module, DT_SYMTAB);
    const char *names = loaded_dynamic_address(patcher->module, DT_STRTAB);
    for (size_t i = 0; i < relocations.count; i++) {
        Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations.entries[i].r_info)];
        for (size_t row = 0; row < count && symbol->st_shndx == SHN_UNDEF; row++) {
            if (strcmp(names + symbol->st_name, table[row].name) != 0)
                continue;
            patcher_finish(patcher); /* a symbol may lie across the end of the open pages */
            if (!patcher_open(patcher, (uintptr_t)symbol, (uintptr_t)&symbol->st_value))
                continue;
            symbol->st_other = (symbol->st_other & ~ELF64_ST_VISIBILITY(0xff)) | STV_HIDDEN;
            symbol->st_value = (uintptr_t)table[row].hook - patcher->module->l_addr;
        }
    }
}

bool redirect_imports(const struct link_map *module, const struct redirection *table, size_t count)
{
    struct patcher patcher = {.module = module};
    redirect_named(&patcher, loaded_data_relocations(module), table, count);
    redirect_named(&patcher, loaded_call_relocations(module), table, count);
    return patcher_finish(&patcher);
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

bool redirect_code(const struct link_map *module, const struct pending_jumps *jumps)
{
    struct patcher patcher = {.module = module};
    for (size_t i = 0; i < jumps->count && !patcher.failed; i++) {
        const struct pending_jump *jump = &jumps->items[i];
        uintptr_t last = jump->address + sizeof jump->new - 1;
        if (!range_holds(patcher.pages, last))
            patcher_finish(&patcher);
        if (patcher_open(&patcher, jump->address, last))
            memcpy((void *)jump->address, jump->new, sizeof jump->new);
    }
    return patcher_finish(&patcher);
}
