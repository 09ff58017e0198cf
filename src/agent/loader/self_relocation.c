#include "agent/loader/self_relocation.h"

#include "agent/loader/loaded.h"

/* The linker defines these. Being hidden, they are found without a relocation. */
extern HIDDEN const Elf64_Ehdr __ehdr_start;
extern HIDDEN Elf64_Dyn _DYNAMIC[]; // NOLINT(readability-redundant-declaration)

static const volatile void *const volatile own_address = &own_address;

/* Stands in for the agent's thread-local variables, which the loader has yet to set up. */
static _Alignas(64) char early_thread_locals[512];

/* The loader runs on the main stack, at whose top the kernel has put the auxiliary vector. Its
 * entries for the program's headers come in a row, and AT_BASE soon after them. */
static const Elf64_auxv_t *find_program_headers_entry(void)
{
    const volatile uint64_t *word = __builtin_frame_address(0);
    while (word[0] != AT_PHDR || word[2] != AT_PHENT || word[3] != sizeof(Elf64_Phdr) ||
           word[4] != AT_PHNUM)
        word++;
    return (const Elf64_auxv_t *)word;
}

/* Enough of a module to read its dynamic section. A bias of 0 is worked out from the headers. */
static struct link_map describe(const Elf64_Phdr *segments, size_t count, uintptr_t bias)
{
    struct link_map module = {.l_addr = bias};
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_PHDR)
            module.l_addr = (uintptr_t)segments - segments[i].p_vaddr;
        else if (segments[i].p_type == PT_DYNAMIC)
            module.l_ld = (Elf64_Dyn *)(module.l_addr + segments[i].p_vaddr);
    }
    return module;
}

static const struct r_debug *find_loader_state(void)
{
    const Elf64_auxv_t *entry = find_program_headers_entry();
    const Elf64_Phdr *segments = (const Elf64_Phdr *)entry[0].a_un.a_val;
    size_t count = entry[2].a_un.a_val;
    while (entry->a_type != AT_BASE)
        entry++;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)entry->a_un.a_val;
    if (header) {
        segments = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
        count = header->e_phnum;
    }
    /* Without a base, the loader was run as a command. The headers are then its own or the
     * program's, depending on its version. */
    struct link_map module = describe(segments, count, (uintptr_t)header);
    uintptr_t told = loaded_dynamic_value(&module, DT_DEBUG);
    return told ? (const struct r_debug *)told : loaded_symbol_address(&module, "_r_debug");
}

/* The program is left out: it may hold a copy of a variable, which is not filled in yet. */
static uintptr_t find_import(const struct link_map *program, const char *name)
{
    void *address = NULL;
    for (const struct link_map *module = program->l_next; module && !address;
         module = module->l_next)
        address = loaded_symbol_address(module, name);
    return (uintptr_t)address;
}

/* Each relocation replaces its word, so the loader can repeat it. */
void self_relocate(void)
{
    if (own_address == &own_address)
        return;
    const struct link_map agent = {.l_addr = (uintptr_t)&__ehdr_start, .l_ld = _DYNAMIC};
    const struct link_map *program = find_loader_state()->r_map;
    const Elf64_Sym *symbols = loaded_dynamic_address(&agent, DT_SYMTAB);
    const char *names = loaded_dynamic_address(&agent, DT_STRTAB);
    const Elf64_Rela *relocations = loaded_dynamic_address(&agent, DT_RELA);
    size_t count = loaded_dynamic_value(&agent, DT_RELASZ) / sizeof *relocations;
    for (const Elf64_Rela *relocation = relocations; relocation < relocations + count;
         relocation++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        uintptr_t base;
        if (type == RELOCATION_THREAD_OFFSET)
            base = (uintptr_t)early_thread_locals + symbol->st_value -
                   (uintptr_t)__builtin_thread_pointer();
        else if (type == RELOCATION_RELATIVE)
            base = agent.l_addr;
        else if (relocation_stores_address(type))
            base = find_import(program, names + symbol->st_name);
        else
            continue;
        *(uintptr_t *)(agent.l_addr + relocation->r_offset) =
            base + (uintptr_t)relocation->r_addend;
    }
}
