/* The input is an ELF file whose first sections are relocations, symbols and their names. */
#include "fuzz.h"

#include "base/memory.h"
#include "symbol/elf/constant_text.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum { CODE = 0x1000, CODE_BYTES = 16, SLOT = CODE + 32 };

/* Returns the length of the text found. */
static size_t look_up(const void *data, size_t size)
{
    static const enum section_id ids[] = {SECTION_RELA_DYN, SECTION_DYNSYM, SECTION_DYNSTR};
    char *copy = memcpy(xmalloc(size + 1), data, size);
    elf_version(EV_CURRENT);
    struct elf_image image = {.elf = elf_memory(copy, size), .mapping = {data, size}};
    GElf_Ehdr header;
    const char *text = NULL;
    if (gelf_getehdr(image.elf, &header)) {
        image.machine = header.e_machine;
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            image.sections[ids[i]] = elf_getscn(image.elf, i + 1);
        text = constant_text_of(&image, "rules");
    }
    size_t length = text ? strlen(text) : 0;
    elf_end(image.elf);
    free(copy);
    return length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    look_up(data, size);
    return 0;
}

struct library {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    Elf64_Rela slot;
    Elf64_Sym symbols[2];
    char names[8];
    uint8_t code[CODE_BYTES];
    char text[16];
};

#define PART(type, member)                                                \
    {                                                                     \
        .sh_type = (type), .sh_offset = offsetof(struct library, member), \
        .sh_size = sizeof file.member                                     \
    }

static void add_library(uint16_t machine, const void *code, size_t size)
{
    struct library file = {
        .header = {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = machine,
                   .e_phnum = 1,
                   .e_phoff = offsetof(struct library, segment),
                   .e_shnum = COUNT_OF(file.sections),
                   .e_shoff = offsetof(struct library, sections)},
        .segment = {PT_LOAD, .p_offset = offsetof(struct library, code), .p_vaddr = CODE,
                    .p_filesz = sizeof file.code + sizeof file.text},
        .sections = {[1] = PART(SHT_RELA, slot),
                     PART(SHT_DYNSYM, symbols),
                     PART(SHT_STRTAB, names)},
        .slot = {.r_offset = SLOT, .r_addend = CODE + CODE_BYTES},
        .symbols[1] = {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1, .st_value = CODE},
        .names = "\0rules",
        .text = "leak:known",
    };
    memcpy(file.code, code, size);
    fuzz_require(look_up(&file, sizeof file) == strlen(file.text), "the seed returns its text");
    fuzz_seed(&file, sizeof file);
}

/* Each returns the word in the slot. */
void fuzz_make_seeds(void)
{
    static const uint8_t x86_64[] = {0x48, 0x8b, 0x05, SLOT - CODE - 7, 0, 0, 0, 0xc3};
    static const uint32_t aarch64[] = {0xd503245f, 0x90000000, 0xf9401000, 0xd65f03c0};
    add_library(EM_X86_64, x86_64, sizeof x86_64);
    add_library(EM_AARCH64, aarch64, sizeof aarch64);
}
