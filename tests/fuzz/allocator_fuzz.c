/* The input is an ELF file whose first sections are symbols and their names. */
#include "fuzz.h"

#include "base/memory.h"
#include "record/code/linked_allocator.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

/* The file is loaded at address 0. */
struct seed {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[3];
    Elf64_Sym symbol;
    char names[16], message[16];
    uint32_t code[4];
    uint32_t index[5], cie[6], fde[6];
};

#define AT(member) ((uint32_t)offsetof(struct seed, member))

static const char *look_up(const void *data, size_t size)
{
    char *copy = memcpy(xmalloc(size + 1), data, size);
    elf_version(EV_CURRENT);
    struct elf_image image = {.elf = elf_memory(copy, size), .mapping = {data, size}};
    GElf_Ehdr header;
    const char *name = NULL;
    if (gelf_getehdr(image.elf, &header)) {
        image.machine = header.e_machine;
        image.sections[SECTION_SYMTAB] = elf_getscn(image.elf, 1);
        image.sections[SECTION_STRTAB] = elf_getscn(image.elf, 2);
        name = linked_allocator_find(&image, (const uint64_t[]){AT(code) + 8, AT(names)}, 2);
    }
    elf_end(image.elf);
    free(copy);
    return name;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    look_up(data, size);
    return 0;
}

/* Its one function has these instructions, and a name if `symbol_size` is not 0. */
static void make_seed(uint16_t machine, uint32_t first, uint32_t second, uint64_t symbol_size,
                      const char *expected)
{
    struct seed seed = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = machine,
                   .e_phoff = AT(segments),
                   .e_phnum = COUNT_OF(seed.segments),
                   .e_shoff = AT(sections),
                   .e_shnum = COUNT_OF(seed.sections)},
        .segments = {{.p_type = PT_LOAD, .p_filesz = sizeof seed},
                     {.p_type = PT_GNU_EH_FRAME, .p_vaddr = AT(index)}},
        .sections = {[1] = {.sh_type = SHT_SYMTAB,
                            .sh_offset = AT(symbol),
                            .sh_size = sizeof seed.symbol},
                     {.sh_type = SHT_STRTAB, .sh_offset = AT(names), .sh_size = sizeof seed.names}},
        .symbol = {.st_value = AT(code), .st_size = symbol_size},
        .names = "_mi_prim_alloc",
        .message = "<jemalloc>: ",
        .code = {first, second},
        .index = {0x3b031b01, AT(cie) - AT(index) - 4, 1, AT(code) - AT(index),
                  AT(fde) - AT(index)},
        .cie = {20, 0, 0x00527a01, 0x01107801, 0x1b}, /* "zR", with relative addresses */
        .fde = {20, AT(fde) + 4 - AT(cie), AT(code) - AT(fde) - 8, sizeof seed.code},
    };
    const char *name = look_up(&seed, sizeof seed);
    fuzz_require(name && strcmp(name, expected) == 0, "the seed's allocator is recognised");
    fuzz_seed(&seed, sizeof seed);
}

void fuzz_make_seeds(void)
{
    make_seed(EM_X86_64, 0, 0, 16, "mimalloc");
    make_seed(EM_X86_64, 0x3d8d4890, AT(message) - AT(code) - 8, 0, "jemalloc"); /* lea */
    make_seed(EM_AARCH64, 0x90000000, 0x91000000 | AT(message) << 10, 0,
              "jemalloc"); /* adrp, add */
}
