#include "symbol/elf/plt.h"

#include "wire/patch/stub_x86_64.h"

#include <gelf.h>
#include <string.h>

/* Stubs take 8, 16 or 24 bytes, by linker and options, and not every linker says which. */
enum { STUB_ALIGNMENT = 8, MAX_STUB_BYTES = 24 };

/* These two give the slot of the global offset table that a stub at `start` jumps through. They
 * give 0 if the code is no stub, or one that ends before `address`. */
static uint64_t x86_64_slot(const uint8_t *code, uint64_t start, uint64_t address)
{
    return address - start < 16 ? stub_slot(code, MAX_STUB_BYTES, start) : 0;
}

static uint64_t aarch64_slot(const uint32_t *code, uint64_t start, uint64_t address)
{
    size_t at = code[0] == 0xd503245f;             /* bti c */
    size_t size = code[3] == 0xd61f0220 ? 16 : 24; /* br x17 */
    uint64_t adrp = code[at], load = code[at + 1]; /* adrp x16, page; ldr x17, [x16, offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
        address - start >= size)
        return 0;
    uint64_t pages = (adrp >> 3 & 0xffffc) + (adrp >> 29 & 3) - (adrp >> 3 & 0x100000); /* signed */
    return (((start + 4 * at) / 4096 + pages) * 4096) + (load >> 10 & 0xfff) * 8;
}

static bool find_relocation(const struct elf_image *image, enum section_id id, uint64_t slot,
                            struct plt_target *target)
{
    Elf_Data *relocations = elf_getdata(image->sections[id], NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        if (relocation.r_offset != slot)
            continue;
        int number = (int)GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol;
        if (!number)
            target->resolver = (uint64_t)relocation.r_addend;
        else if (gelf_getsym(elf_getdata(image->sections[SECTION_DYNSYM], NULL), number, &symbol))
            target->symbol = bytes_string(elf_image_section(image, SECTION_DYNSTR), symbol.st_name);
        return true;
    }
    return false;
}

bool plt_find(const struct elf_image *image, uint64_t address, struct plt_target *target)
{
    *target = (struct plt_target){0};
    for (enum section_id id = SECTION_PLT; id <= SECTION_IPLT; id++) {
        GElf_Shdr section;
        struct bytes stubs = elf_image_section(image, id);
        if (!gelf_getshdr(image->sections[id], &section) || address - section.sh_addr >= stubs.size)
            continue;
        size_t last = (address - section.sh_addr) / STUB_ALIGNMENT * STUB_ALIGNMENT;
        for (size_t back = 0; back < MAX_STUB_BYTES && back <= last; back += STUB_ALIGNMENT) {
            uint32_t code[MAX_STUB_BYTES / 4] = {0};
            size_t offset = last - back, left = stubs.size - offset;
            memcpy(code, stubs.data + offset, left < sizeof code ? left : sizeof code);
            uint64_t start = section.sh_addr + offset, slot = 0;
            if (image->machine == EM_X86_64)
                slot = x86_64_slot((const uint8_t *)code, start, address);
            else if (image->machine == EM_AARCH64)
                slot = aarch64_slot(code, start, address);
            if (slot && (find_relocation(image, SECTION_RELA_PLT, slot, target) ||
                         find_relocation(image, SECTION_RELA_DYN, slot, target)))
                break;
        }
        return true;
    }
    return false;
}

/* Where a call or a jump goes: to an address, or through a slot. Both 0 for other instructions. */
struct branch {
    uint64_t target, slot;
};

static struct branch decode_branch(const struct elf_image *image, uint64_t end, bool is_call)
{
    uint8_t code[6];
    int32_t word;
    if (!elf_image_read(image, end - sizeof code, code, sizeof code))
        return (struct branch){0};
    memcpy(&word, code + 2, sizeof word);
    if (image->machine == EM_AARCH64) {
        uint64_t bits = (uint32_t)word,
                 words = (bits & 0x1ffffff) - (bits & 0x2000000);               /* signed */
        bool is_branch = end % 4 == 0 && bits >> 26 == (is_call ? 0x25 : 0x05); /* bl and b */
        return (struct branch){.target = is_branch ? end - 4 + 4 * words : 0};
    }
    if (code[0] == 0xff && code[1] == (is_call ? 0x15 : 0x25))
        return (struct branch){.slot = end + (uint64_t)word};
    return (struct branch){.target = code[1] == (is_call ? 0xe8 : 0xe9) ? end + (uint64_t)word : 0};
}

static const char *name_branch(const struct elf_image *image, struct branch branch)
{
    struct plt_target target = {0};
    if (branch.slot)
        find_relocation(image, SECTION_RELA_DYN, branch.slot, &target);
    else if (branch.target)
        plt_find(image, branch.target, &target);
    return target.symbol;
}

const char *plt_find_callee(const struct elf_image *image, uint64_t last_byte)
{
    struct branch call = decode_branch(image, last_byte + 1, true);
    const char *name = name_branch(image, call);
    for (uint64_t length = 4; !name && call.target && length <= MAX_STUB_BYTES; length++)
        name = name_branch(image, decode_branch(image, call.target + length, false));
    return name;
}
