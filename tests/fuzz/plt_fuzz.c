/* The input is an ELF file whose first sections are stubs, relocations, symbols and their names. */
#include "fuzz.h"

#include "base/memory.h"
#include "symbol/elf/plt.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum { STUBS = 0x1000, SLOT = 0x3008, STUB_BYTES = 24 };

/* Returns the length of all the names found. */
static size_t look_up(const void *data, size_t size)
{
    static const enum section_id ids[] = {SECTION_PLT, SECTION_RELA_PLT, SECTION_DYNSYM,
                                          SECTION_DYNSTR};
    char *copy = memcpy(xmalloc(size + 1), data, size);
    elf_version(EV_CURRENT);
    struct elf_image image = {.elf = elf_memory(copy, size), .mapping = {data, size}};
    GElf_Ehdr header;
    size_t length = 0;
    if (gelf_getehdr(image.elf, &header)) {
        image.machine = header.e_machine;
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            image.sections[ids[i]] = elf_getscn(image.elf, i + 1);
        struct plt_target target;
        for (uint64_t address = STUBS; address < STUBS + 4 * STUB_BYTES; address += 5)
            if (plt_find(&image, address, &target) && target.symbol)
                length += strlen(target.symbol);
        const char *callee = plt_find_callee(&image, STUBS + STUB_BYTES - 1);
        length += callee ? strlen(callee) : 0;
    }
    elf_end(image.elf);
    free(copy);
    return length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    look_up(data, size);
    return 0;
}

struct seed {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[5];
    uint8_t stubs[STUB_BYTES];
    Elf64_Rela relocation;
    Elf64_Sym symbols[2];
    char names[8];
};

#define SECTION(type, member)                                                            \
    {                                                                                    \
        .sh_type = (type), .sh_addr = STUBS, .sh_offset = offsetof(struct seed, member), \
        .sh_size = sizeof seed.member                                                    \
    }

static void make_seed(uint16_t machine, const void *stub, size_t size)
{
    struct seed seed = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = machine,
                   .e_phoff = offsetof(struct seed, segment),
                   .e_phnum = 1,
                   .e_shoff = offsetof(struct seed, sections),
                   .e_shnum = COUNT_OF(seed.sections)},
        .segment = {.p_type = PT_LOAD,
                    .p_offset = offsetof(struct seed, stubs),
                    .p_vaddr = STUBS,
                    .p_filesz = STUB_BYTES},
        .sections = {[1] = SECTION(SHT_PROGBITS, stubs),
                     SECTION(SHT_RELA, relocation),
                     SECTION(SHT_DYNSYM, symbols),
                     SECTION(SHT_STRTAB, names)},
        .relocation = {.r_offset = SLOT, .r_info = ELF64_R_INFO(1, 0)},
        .symbols[1].st_name = 1,
        .names = "\0malloc",
    };
    memcpy(seed.stubs, stub, size);
    fuzz_require(look_up(&seed, sizeof seed) > 0, "the seed's stub has a name");
    fuzz_seed(&seed, sizeof seed);
}

void fuzz_make_seeds(void)
{
    static const uint8_t x86_64[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, 0xfd, 0x1f, 0, 0};
    static const uint32_t aarch64[] = {0xd503245f, 0xd0000010, 0xf9400611, 0x91002210, 0xd61f0220};
    make_seed(EM_X86_64, x86_64, sizeof x86_64);
    make_seed(EM_AARCH64, aarch64, sizeof aarch64);
}
