/* The input is a module as it lies in a process's memory. A search in it ends, and finds only what
 * is defined. */
#include "fuzz.h"

#include "record/attach/loaded_code.h"
#include "record/attach/remote_module.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct remote_module module;
    Elf64_Sym symbol;
    if (size < sizeof(Elf64_Ehdr) || !remote_module_at(getpid(), (uintptr_t)data, &module))
        return 0;
    fuzz_require(!remote_module_find(&module, "a", &symbol) || symbol.st_shndx != SHN_UNDEF,
                 "a symbol that is found is defined");
    fuzz_require(build_mark_read(getpid(), (uintptr_t)data, &(struct build_mark){0}),
                 "a module has a mark");
    return 0;
}

struct small_module {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[4];
    Elf64_Sym symbols[2];
    uint32_t gnu_hash[6], sysv_hash[5];
    char names[4];
};

#define AT(field) offsetof(struct small_module, field)

void fuzz_make_seeds(void)
{
    enum { HASH_OF_A = 5381 * 33 + 'a' };
    struct small_module module = {
        .header = {.e_ident = ELFMAG, .e_phoff = AT(segments), .e_phnum = 3},
        .segments = {{.p_type = PT_LOAD},
                     {PT_DYNAMIC, .p_vaddr = AT(dynamic), .p_memsz = sizeof module.dynamic},
                     {PT_NOTE, .p_offset = AT(names), .p_filesz = sizeof module.names}},
        .dynamic = {{DT_SYMTAB, {AT(symbols)}},
                    {DT_STRTAB, {AT(names)}},
                    {DT_GNU_HASH, {AT(gnu_hash)}}},
        .symbols[1] = {.st_name = 1, .st_shndx = 1},
        .gnu_hash = {1, 1, 0, 0, 1, HASH_OF_A | 1},
        .sysv_hash = {1, 2, 1},
        .names = "\0a",
    };
    fuzz_seed(&module, sizeof module);
    module.dynamic[2] = (Elf64_Dyn){DT_HASH, {AT(sysv_hash)}};
    fuzz_seed(&module, sizeof module);
}
