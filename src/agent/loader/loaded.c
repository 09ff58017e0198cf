#include "agent/loader/loaded.h"

#include "agent/common/probe.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { VERSION_HIDDEN = 0x8000 };

/* Until the loader has relocated the program, some versions of glibc say 1 for success. */
bool loaded_find(uintptr_t address, struct dl_find_object *found)
{
    return _dl_find_object((void *)address, found) >= 0;
}

struct link_map *loaded_module_at(uintptr_t address)
{
    struct dl_find_object found;
    return loaded_find(address, &found) ? found.dlfo_link_map : NULL;
}

/* _dl_find_object learns of a module only once it is relocated. Unless the module was linked for a
 * fixed address, its header is at its bias. */
static const Elf64_Phdr *segments_while_loading(const struct link_map *module, size_t *count)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)module->l_addr;
    if (!probe_is_readable(module->l_addr) || memcmp(header, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > SMALLEST_PAGE)
        return NULL;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_DYNAMIC &&
            module->l_addr + segments[i].p_vaddr == (uintptr_t)module->l_ld) {
            *count = header->e_phnum;
            return segments;
        }
    }
    return NULL;
}

const Elf64_Phdr *loaded_segments(const struct link_map *module, size_t *count)
{
    *count = 0;
    if (module == _r_debug.r_map) { /* the loader updates these when run as a command */
        *count = getauxval(AT_PHNUM);
        return (const Elf64_Phdr *)getauxval(AT_PHDR);
    }
    /* A module with gaps between its segments is reported a segment at a time. */
    struct dl_find_object found;
    if ((!loaded_find(module->l_addr, &found) || found.dlfo_link_map != module) &&
        !loaded_find((uintptr_t)module->l_ld, &found))
        return segments_while_loading(module, count);
    const Elf64_Ehdr *header = found.dlfo_map_start;
    size_t mapped = (size_t)((char *)found.dlfo_map_end - (char *)header);
    if (memcmp(header, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > mapped)
        return NULL;
    *count = header->e_phnum;
    return (const Elf64_Phdr *)((const char *)header + header->e_phoff);
}

static struct range range_of(const struct link_map *module, const Elf64_Phdr *segment)
{
    return (struct range){module->l_addr + segment->p_vaddr, segment->p_memsz};
}

struct range loaded_extent(const struct link_map *module)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    struct range extent = {0};
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        struct range segment = range_of(module, &segments[i]);
        if (!extent.size)
            extent.start = segment.start;
        extent.size = segment.start + segment.size - extent.start;
    }
    return extent;
}

int loaded_protection(const struct link_map *module, uintptr_t address)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    int protection = 0;
    for (size_t i = 0; i < count; i++) {
        struct range range = range_of(module, &segments[i]);
        Elf64_Word flags = segments[i].p_flags;
        /* The loader protects whole pages only, rounding both ends down. */
        if (segments[i].p_type == PT_GNU_RELRO && address >= (range.start & page_mask) &&
            address < ((range.start + range.size) & page_mask))
            return PROT_READ;
        if (segments[i].p_type == PT_LOAD && range_holds(range, address))
            protection = (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) |
                         (flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & -alignment;
}

size_t loaded_build_id(const struct link_map *module, uint8_t *id, size_t capacity)
{
    size_t count;
    const Elf64_Phdr *segments = loaded_segments(module, &count);
    for (size_t i = 0; i < count; i++) {
        struct range notes = range_of(module, &segments[i]);
        if (segments[i].p_type != PT_NOTE || !loaded_protection(module, notes.start))
            continue;
        size_t alignment = segments[i].p_align == 8 ? 8 : 4;
        for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size;) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes.start + at);
            size_t description = round_up(at + sizeof *note + note->n_namesz, alignment);
            if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= capacity &&
                description + note->n_descsz <= notes.size && note->n_namesz == sizeof "GNU" &&
                memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
                memcpy(id, (const void *)(notes.start + description), note->n_descsz);
                return note->n_descsz;
            }
            at = round_up(description + note->n_descsz, alignment);
        }
    }
    return 0;
}

uintptr_t loaded_dynamic_value(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries unless the section is read-only. gVisor's vDSO is linked for
 * the top of the address space, so the comparison is signed. */
static void *address_in(const struct link_map *module, uintptr_t value)
{
    return (void *)(value && (intptr_t)value < (intptr_t)module->l_addr ? value + module->l_addr
                                                                        : value);
}

void *loaded_dynamic_address(const struct link_map *module, Elf64_Sxword tag)
{
    return address_in(module, loaded_dynamic_value(module, tag));
}

struct relocations loaded_data_relocations(const struct link_map *module)
{
    const Elf64_Rela *entries = loaded_dynamic_address(module, DT_RELA);
    size_t count = loaded_dynamic_value(module, DT_RELASZ) / sizeof *entries;
    size_t relative = loaded_dynamic_value(module, DT_RELACOUNT); /* which come first */
    return relative < count ? (struct relocations){entries + relative, count - relative}
                            : (struct relocations){0};
}

struct relocations loaded_call_relocations(const struct link_map *module)
{
    return (struct relocations){loaded_dynamic_address(module, DT_JMPREL),
                                loaded_dynamic_value(module, DT_PLTRELSZ) / sizeof(Elf64_Rela)};
}

/* A call of strcmp may need a relocation. */
static bool is_same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

/* What a search needs of a module. A process makes hundreds of searches as it starts. */
struct dynamic_tables {
    Elf64_Sym *symbols;
    const Elf64_Versym *versions;
    const char *names;
    const uint32_t *gnu_hashes, *sysv_hashes;
};

static struct dynamic_tables read_tables(const struct link_map *module)
{
    struct dynamic_tables tables = {NULL, NULL, NULL, NULL, NULL};
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address_in(module, entry->d_un.d_val);
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address_in(module, entry->d_un.d_val);
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address_in(module, entry->d_un.d_val);
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hashes = address_in(module, entry->d_un.d_val);
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hashes = address_in(module, entry->d_un.d_val);
    }
    return tables;
}

static bool defines(const struct dynamic_tables *tables, uint32_t index, const char *name,
                    bool is_old)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF &&
           is_old == (tables->versions && (tables->versions[index] & VERSION_HIDDEN)) &&
           is_same_name(tables->names + symbol->st_name, name);
}

static uint32_t search_gnu_table(const struct dynamic_tables *tables, const char *name, bool is_old)
{
    const uint32_t *table = tables->gnu_hashes;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = table[0], first_symbol = table[1], filter_words = table[2];
    const uint32_t *buckets = table + 4 + 2 * (size_t)filter_words,
                   *hashes = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t entry = hashes[index - first_symbol];
        if ((entry | 1) == (hash | 1) && defines(tables, index, name, is_old))
            return index;
        if (entry & 1)
            break;
    }
    return 0;
}

static uint32_t search_sysv_table(const struct dynamic_tables *tables, const char *name,
                                  bool is_old)
{
    const uint32_t *table = tables->sysv_hashes;
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t *buckets = table + 2, *chains = buckets + table[0];
    uint32_t index = table[0] ? buckets[hash % table[0]] : 0;
    while (index && !defines(tables, index, name, is_old))
        index = chains[index];
    return index;
}

static Elf64_Sym *search(const struct link_map *module, const char *name, bool is_old)
{
    struct dynamic_tables tables = read_tables(module);
    if (!tables.symbols || !tables.names)
        return NULL;
    uint32_t index = 0;
    if (tables.gnu_hashes)
        index = search_gnu_table(&tables, name, is_old);
    else if (tables.sysv_hashes)
        index = search_sysv_table(&tables, name, is_old);
    return index ? tables.symbols + index : NULL;
}

/* A GNU table has no undefined symbols, so they all come before its first. */
bool loaded_imports(const struct link_map *module, const char *name)
{
    const uint32_t *table = loaded_dynamic_address(module, DT_GNU_HASH);
    table = table ? table : loaded_dynamic_address(module, DT_HASH);
    const Elf64_Sym *symbols = loaded_dynamic_address(module, DT_SYMTAB);
    const char *names = loaded_dynamic_address(module, DT_STRTAB);
    for (uint32_t i = 1; table && i < table[1]; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && is_same_name(names + symbols[i].st_name, name))
            return true;
    return false;
}

Elf64_Sym *loaded_symbol(const struct link_map *module, const char *name)
{
    return search(module, name, false);
}

void *loaded_symbol_address(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = loaded_symbol(module, name);
    return symbol ? (void *)(module->l_addr + symbol->st_value) : NULL;
}

Elf64_Sym *loaded_version(const struct link_map *module, const char *name, bool is_old)
{
    Elf64_Sym *symbol = search(module, name, is_old);
    unsigned type = symbol ? ELF64_ST_TYPE(symbol->st_info) : STT_NOTYPE;
    return type == STT_FUNC || type == STT_GNU_IFUNC ? symbol : NULL;
}

Elf64_Sym *loaded_function(const struct link_map *module, const char *name)
{
    return loaded_version(module, name, false);
}

void *loaded_function_address(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = module ? loaded_function(module, name) : NULL;
    if (!symbol)
        return NULL;
    void *address = (void *)(module->l_addr + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? call_ifunc_resolver(address) : address;
}

bool loaded_is_other_agent(const struct link_map *module)
{
    return loaded_function(module, DROP_IN_MARK) &&
           module != loaded_module_at((uintptr_t)loaded_is_other_agent);
}

struct link_map *loaded_definer(struct link_map *first, const char *name)
{
    /* The vDSO is in the list but is never searched. */
    const struct link_map *vdso = loaded_module_at(getauxval(AT_SYSINFO_EHDR));
    while (first &&
           (first == vdso || !loaded_function(first, name) || loaded_is_other_agent(first)))
        first = first->l_next;
    return first;
}

const struct r_debug *loaded_first_namespace(void)
{
    /* _r_debug may be the program's copy, which the loader does not keep up to date. */
    uintptr_t told = loaded_dynamic_value(_r_debug.r_map, DT_DEBUG);
    return told ? (const struct r_debug *)told : &_r_debug;
}

const struct r_debug *loaded_next_namespace(const struct r_debug *space)
{
    /* The loader raises the first one's version when it makes a second. */
    const struct r_debug_extended *extended = (const struct r_debug_extended *)space;
    return space->r_version > 1 && extended->r_next ? &extended->r_next->base : NULL;
}
