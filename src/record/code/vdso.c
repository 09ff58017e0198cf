#include "record/code/vdso.h"

#include "base/text.h"
#include "record/common/cpu.h"
#include "unwind/rule.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

enum { JUMP_OPCODE = 0xe9, JUMP_BYTES = 5, MAX_STUB_BYTES = 16 };

bool vdso_has_path(const char *path)
{
    return strcmp(path, VDSO_PATH) == 0 || strcmp(path, "linux-vdso.so.1") == 0;
}

/* Where the function that holds the address starts, or 0. */
static uint64_t function_start(const Elf64_Ehdr *header, uint64_t address)
{
    const uint8_t *image = (const uint8_t *)header;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(image + header->e_phoff);
    struct unwind_tables tables = {image, .size = header->e_shoff};
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            tables.index_address = segments[i].p_offset;
    struct unwind_function function;
    return eh_frame_find(&tables, address, &function) ? function.start : 0;
}

/* Where a function that ends in a jump after a few bytes goes, or 0. */
static uint64_t stub_target(const uint8_t *image, const Elf64_Sym *symbol)
{
    uint64_t end = symbol->st_value + symbol->st_size;
    if (symbol->st_size < JUMP_BYTES || symbol->st_size > MAX_STUB_BYTES ||
        image[end - JUMP_BYTES] != JUMP_OPCODE)
        return 0;
    int32_t distance;
    memcpy(&distance, image + end - sizeof distance, sizeof distance);
    return end + (uint64_t)distance;
}

const char *vdso_function(uint64_t address)
{
    /* It is linked at 0 and mapped whole, so addresses are offsets. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return VDSO_PATH;
    const uint8_t *image = (const uint8_t *)header;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    uint64_t start = function_start(header, address);
    const char *found = VDSO_PATH;
    size_t stubs = 0;
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof *symbols;
             i++) {
            const Elf64_Sym *symbol = &symbols[i];
            const char *name =
                (const char *)image + sections[table->sh_link].sh_offset + symbol->st_name;
            if (!text_starts_with(name, VDSO_EXPORT_PREFIX) ||
                symbol->st_value + symbol->st_size > header->e_shoff)
                continue;
            if (address - symbol->st_value < symbol->st_size)
                return name + strlen(VDSO_EXPORT_PREFIX);
            if (start && header->e_machine == EM_X86_64 && stub_target(image, symbol) == start)
                found = stubs++ ? VDSO_PATH : name + strlen(VDSO_EXPORT_PREFIX);
        }
    }
    return found;
}

static bool read_code(void *image, uint64_t address, uint64_t *value)
{
    if (!image || address >= ((const Elf64_Ehdr *)image)->e_shoff)
        return false;
    memcpy(value, (const uint8_t *)image + address, sizeof *value);
    return true;
}

bool vdso_is_signal_return(uint64_t return_address)
{
    struct unwind_memory code = {read_code, (void *)getauxval(AT_SYSINFO_EHDR)};
    return rule_is_signal_return(&code, return_address);
}
