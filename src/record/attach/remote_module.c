#include "record/attach/remote_module.h"

#include "os/remote_memory.h"

#include <string.h>
#include <sys/param.h>

enum { MOST_DYNAMIC_ENTRIES = 512, LONGEST_CHAIN = 4096, LONGEST_NAME = 64 };

/* As much of a string as fits; "" if it cannot be read. */
static void read_text(pid_t tid, uint64_t address, char *text, size_t size)
{
    memset(text, 0, size);
    size_t first = MIN(size - 1, REMOTE_PAGE - address % REMOTE_PAGE);
    if (remote_read(tid, address, text, first) && strlen(text) == first)
        remote_read(tid, address + first, text + first, size - 1 - first);
}

static void read_dynamic(struct remote_module *module, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t count = MIN(segment->p_memsz / sizeof *entries, MOST_DYNAMIC_ENTRIES);
    if (!remote_read(module->tid, module->bias + segment->p_vaddr, entries,
                     count * sizeof *entries))
        return;
    for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag; entry++) {
        /* The loader relocates these entries unless the section is read-only. */
        uint64_t value = entry->d_un.d_ptr;
        uint64_t address = value < module->bias ? value + module->bias : value;
        if (entry->d_tag == DT_SYMTAB)
            module->symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            module->names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            module->gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            module->sysv_hash = address;
    }
}

static const Elf64_Phdr *first_segment(const struct remote_module *module, uint32_t type)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == type)
            return &module->segments[i];
    return NULL;
}

/* The first segment of the type `anchor` lies at `anchor_address`. */
static bool read_module(struct remote_module *module, uint64_t segments, uint32_t anchor,
                        uint64_t anchor_address)
{
    if (module->segment_count > MOST_SEGMENTS ||
        !remote_read(module->tid, segments, module->segments,
                     module->segment_count * sizeof(Elf64_Phdr)))
        return false;
    const Elf64_Phdr *first = first_segment(module, anchor);
    const Elf64_Phdr *dynamic = first_segment(module, PT_DYNAMIC);
    if (!first)
        return false;
    module->bias = anchor_address - first->p_vaddr;
    if (dynamic)
        read_dynamic(module, dynamic);
    return true;
}

bool remote_module_at(pid_t tid, uint64_t header, struct remote_module *module)
{
    Elf64_Ehdr elf;
    if (!remote_read(tid, header, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    *module = (struct remote_module){tid, .entry = elf.e_entry, .segment_count = elf.e_phnum};
    return read_module(module, header + elf.e_phoff, PT_LOAD, header);
}

bool remote_module_of_program(pid_t tid, uint64_t segments, size_t count,
                              struct remote_module *module)
{
    *module = (struct remote_module){tid, .segment_count = count};
    return read_module(module, segments, PT_PHDR, segments);
}

/* 0 if it cannot be read, which ends every search. */
static uint32_t read_entry(const struct remote_module *module, uint64_t table, uint64_t index)
{
    uint32_t entry;
    return remote_read(module->tid, table + index * sizeof entry, &entry, sizeof entry) ? entry : 0;
}

static bool defines(const struct remote_module *module, uint32_t index, const char *name,
                    Elf64_Sym *symbol)
{
    char found[LONGEST_NAME];
    if (!remote_read(module->tid, module->symbols + index * sizeof *symbol, symbol,
                     sizeof *symbol) ||
        symbol->st_shndx == SHN_UNDEF)
        return false;
    read_text(module->tid, module->names + symbol->st_name, found, sizeof found);
    return strcmp(found, name) == 0;
}

static bool search_gnu_table(const struct remote_module *module, const char *name,
                             Elf64_Sym *symbol)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
    } head;
    if (!remote_read(module->tid, module->gnu_hash, &head, sizeof head) || !head.bucket_count)
        return false;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint64_t buckets = module->gnu_hash + sizeof head + head.filter_words * sizeof(uint64_t);
    uint32_t index = read_entry(module, buckets, hash % head.bucket_count);
    for (int step = 0; index && step < LONGEST_CHAIN; step++, index++) {
        uint32_t entry =
            read_entry(module, buckets, (uint64_t)head.bucket_count + index - head.first_symbol);
        if ((entry | 1) == (hash | 1) && defines(module, index, name, symbol))
            return true;
        if (entry & 1 || !entry)
            break;
    }
    return false;
}

static bool search_sysv_table(const struct remote_module *module, const char *name,
                              Elf64_Sym *symbol)
{
    uint32_t hash = 0, bucket_count = read_entry(module, module->sysv_hash, 0);
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint64_t buckets = module->sysv_hash + 2 * sizeof hash;
    uint32_t index = bucket_count ? read_entry(module, buckets, hash % bucket_count) : 0;
    for (int step = 0; index && step < LONGEST_CHAIN; step++) {
        if (defines(module, index, name, symbol))
            return true;
        index = read_entry(module, buckets, (uint64_t)bucket_count + index);
    }
    return false;
}

bool remote_module_find(const struct remote_module *module, const char *name, Elf64_Sym *symbol)
{
    if (!(module->gnu_hash ? search_gnu_table(module, name, symbol)
                           : module->sysv_hash && search_sysv_table(module, name, symbol)))
        return false;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_TLS)
        symbol->st_value += module->bias;
    return true;
}

uint64_t remote_module_address(const struct remote_module *module, const char *name)
{
    Elf64_Sym symbol;
    return remote_module_find(module, name, &symbol) ? symbol.st_value : 0;
}
