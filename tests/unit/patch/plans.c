/* Usage: patch_plans FILE TRAMPOLINES
 * Plans a patch for every function that the file's unwind tables have. Prints a line for each: its
 * start, the verdict, and the patch's site and size. Writes the trampolines of the safe ones, as
 * they would be at address 0x40000000. */
#include "patch/decoder.h"
#include "patch/planner.h"

#include <inttypes.h>
#include <stdio.h>

enum { FIRST_ADDRESS = 0x40000000, INDEX_HEAD_BYTES = 12 };

int main(int count, char **arguments)
{
    struct error error = {0};
    struct elf_image *image = count == 3 ? elf_image_open(arguments[1], ELF_MAP, &error) : NULL;
    FILE *out = image && decoder_load() ? fopen(arguments[2], "w") : NULL;
    if (!out)
        return 1;
    struct module_code code = module_code_read(image, NULL);
    struct bytes index = module_code_bytes(&code, code.tables.index_address, UINT64_MAX);
    struct trampoline_order order = {.address = FIRST_ADDRESS};
    bool ok = true;
    for (size_t i = 0; i < (size_t)bytes_word(index, INDEX_HEAD_BYTES - 4); i++) {
        uint64_t start =
            code.tables.index_address + (uint64_t)bytes_word(index, INDEX_HEAD_BYTES + 8 * i);
        struct patch patch = {0};
        enum patch_verdict verdict = patch_plan(&code, module_code_function(&code, start), &patch);
        printf("%" PRIu64 " %d %" PRIu64 " %d\n", start, verdict, patch.site, patch.size);
        if (verdict != PATCH_SAFE)
            continue;
        struct trampoline trampoline;
        uint8_t jump[PATCH_JUMP_BYTES];
        order.patch = &patch;
        ok &= trampoline_build(&order, &trampoline, jump);
        /* Traps in place of the data keep a disassembler in step. */
        size_t code_bytes = offsetof(struct trampoline, record);
        memset((char *)&trampoline + code_bytes, 0xcc, sizeof trampoline - code_bytes);
        ok &= fwrite(&trampoline, sizeof trampoline, 1, out) == 1;
        order.address += sizeof trampoline;
    }
    module_code_free(&code);
    elf_image_close(image);
    return fclose(out) != 0 || !ok;
}
