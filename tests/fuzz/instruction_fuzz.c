/* The input is x86-64 code. Each step through it stays within it. */
#include "fuzz.h"

#include "source/assembly/disassembler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct disassembler *disassembler;
    if (!disassembler)
        disassembler = disassembler_open(EM_X86_64, SYNTAX_ATT, &(struct error){0});
    fuzz_require(disassembler != NULL, "Capstone is installed");
    for (size_t at = 0; at < size;) {
        struct decoded decoded =
            disassemble(disassembler, (struct bytes){data + at, size - at}, at);
        fuzz_require(decoded.size && decoded.size <= size - at, "an instruction is in the input");
        at += decoded.size;
    }
    return 0;
}

void fuzz_make_seeds(void)
{
    static const uint8_t code[] = {0x62, 0xe1, 0xf5, 0x20, 0xef, 0x4c, 0x17, 0xfe, 0xc5, 0xfb,
                                   0x93, 0xc0, 0x0f, 0x01, 0xee, 0xe8, 0,    0,    0,    0};
    fuzz_seed(code, sizeof code);
}
