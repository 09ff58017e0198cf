#include "symbol/elf/constant_text.h"

#include "base/memory.h"

#include <gelf.h>
#include <string.h>

enum { MOST_INSTRUCTIONS = 16 };

/* A function that is being followed. Its result is in the first register. */
struct machine {
    const struct elf_image *image;
    uint64_t pc, registers[32];
};

enum step { STEP_ON, STEP_RETURN, STEP_UNKNOWN };

/* 0 if there is none. Looking for the name first spares nearly every file the walk. */
static uint64_t find_in_table(const struct elf_image *image, enum section_id table,
                              enum section_id strings, const char *name)
{
    struct bytes names = elf_image_section(image, strings);
    if (!names.size || !memmem(names.data, names.size, name, strlen(name) + 1))
        return 0;
    Elf_Data *symbols = elf_getdata(image->sections[table], NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *own = bytes_string(names, symbol.st_name);
        if (own && symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
            strcmp(own, name) == 0)
            return symbol.st_value;
    }
    return 0;
}

static uint64_t find_function(const struct elf_image *image, const char *name)
{
    uint64_t address = find_in_table(image, SECTION_DYNSYM, SECTION_DYNSTR, name);
    return address ? address : find_in_table(image, SECTION_SYMTAB, SECTION_STRTAB, name);
}

bool constant_text_has_function(const struct elf_image *image, const char *name)
{
    return find_function(image, name);
}

/* The word as it would be once the file is loaded at address 0; or 0. */
static uint64_t load(const struct elf_image *image, uint64_t address)
{
    Elf_Data *relocations = elf_getdata(image->sections[SECTION_RELA_DYN], NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        GElf_Sym symbol = {0};
        int number = (int)GELF_R_SYM(relocation.r_info);
        if (relocation.r_offset == address &&
            (!number ||
             gelf_getsym(elf_getdata(image->sections[SECTION_DYNSYM], NULL), number, &symbol)))
            return symbol.st_value + (uint64_t)relocation.r_addend;
    }
    uint64_t word = 0;
    elf_image_read(image, address, &word, sizeof word);
    return word;
}

/* Takes an instruction that starts with those bytes and ends in an operand of that size. */
static bool take(struct machine *machine, const char *start, size_t operand_size, int64_t *operand)
{
    struct bytes code = elf_image_bytes_at(machine->image, machine->pc);
    size_t length = strlen(start);
    if (code.size < length + operand_size || memcmp(code.data, start, length) != 0)
        return false;
    int32_t narrow = 0;
    memcpy(operand_size == sizeof *operand ? (void *)operand : &narrow, code.data + length,
           operand_size);
    if (operand_size != sizeof *operand)
        *operand = narrow;
    machine->pc += length + operand_size;
    return true;
}

static enum step step_x86_64(struct machine *machine)
{
    /* endbr64, push %rbp, mov %rsp,%rbp, pop %rbp and nop */
    static const char *const harmless[] = {"\xf3\x0f\x1e\xfa", "\x55", "\x48\x89\xe5", "\x5d",
                                           "\x90"};
    uint64_t *rax = machine->registers;
    int64_t operand;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (take(machine, harmless[i], 0, &operand))
            return STEP_ON;
    if (take(machine, "\x48\x8d\x05", 4, &operand)) /* lea OPERAND(%rip),%rax */
        *rax = machine->pc + (uint64_t)operand;
    else if (take(machine, "\xb8", 4, &operand) || take(machine, "\x48\xb8", 8, &operand) ||
             take(machine, "\x48\xc7\xc0", 4, &operand)) /* mov $OPERAND,%rax */
        *rax = (uint64_t)operand;
    else if (take(machine, "\x48\x8b\x05", 4, &operand)) /* mov OPERAND(%rip),%rax */
        *rax = load(machine->image, machine->pc + (uint64_t)operand);
    else if (take(machine, "\x48\x8b\x04\x25", 4, &operand)) /* mov OPERAND,%rax */
        *rax = load(machine->image, (uint64_t)operand);
    else if (take(machine, "\x48\x8b", 1, &operand)) /* mov (%rax),%rax */
        *rax = operand ? 0 : load(machine->image, *rax);
    else
        return take(machine, "\xc3", 0, &operand) ? STEP_RETURN : STEP_UNKNOWN;
    return STEP_ON;
}

static enum step step_aarch64(struct machine *machine)
{
    uint32_t code;
    if (!elf_image_read(machine->image, machine->pc, &code, sizeof code))
        return STEP_UNKNOWN;
    uint64_t pc = machine->pc, *result = &machine->registers[code & 31];
    uint64_t base = machine->registers[code >> 5 & 31], immediate = code >> 10 & 0xfff;
    uint64_t distance = (code >> 3 & 0xffffc) + (code >> 29 & 3) - (uint64_t)(code >> 3 & 0x100000);
    machine->pc += sizeof code;
    if ((code & 0x9f000000) == 0x90000000) /* adrp */
        *result = (pc / 4096 + distance) * 4096;
    else if ((code & 0x9f000000) == 0x10000000) /* adr */
        *result = pc + distance;
    else if ((code & 0xffc00000) == 0x91000000) /* add */
        *result = base + immediate;
    else if ((code & 0xffc00000) == 0xf9400000) /* ldr */
        *result = load(machine->image, base + 8 * immediate);
    else if ((code & 0xfffff01f) != 0xd503201f) /* a hint, such as nop or bti */
        return code == 0xd65f03c0 ? STEP_RETURN : STEP_UNKNOWN;
    return STEP_ON;
}

const char *constant_text_of(const struct elf_image *image, const char *name)
{
    struct machine machine = {image, .pc = find_function(image, name)};
    enum step step = machine.pc ? STEP_ON : STEP_UNKNOWN;
    for (int i = 0; step == STEP_ON && i < MOST_INSTRUCTIONS; i++)
        step = image->machine == EM_AARCH64 ? step_aarch64(&machine) : step_x86_64(&machine);
    return step == STEP_RETURN && machine.registers[0]
               ? bytes_string(elf_image_bytes_at(image, machine.registers[0]), 0)
               : NULL;
}
