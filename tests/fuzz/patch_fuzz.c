/* The input is an ELF file whose first sections are symbols and their names. It goes through the
 * search for allocators, that for functions to count, the decoder and the planner. Its start is
 * also taken for a patch, as from a damaged plan, and for the text of an option. */
#include "fuzz.h"

#include "base/memory.h"
#include "patch/allocators/allocator_plan.h"
#include "patch/counting/count_plan.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTIONS = 4, FUNCTION_BYTES = 32 };

/* The file is loaded at address 0. */
struct seed {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[3];
    Elf64_Sym symbols[FUNCTIONS];
    char names[FUNCTIONS][24];
    char gap[128]; /* or a letter might be taken for a short jump */
    uint8_t code[FUNCTIONS][FUNCTION_BYTES];
    uint32_t index[3 + 2 * FUNCTIONS], cie[6], fdes[FUNCTIONS][6];
};

#define AT(member) ((uint32_t)offsetof(struct seed, member))

static bool build(const struct patch *patch, enum trampoline_entry entry)
{
    struct trampoline trampoline;
    uint8_t jump[PATCH_JUMP_BYTES];
    struct trampoline_order order = {patch, .address = 1 << 20, .entry = entry};
    if (!trampoline_build(&order, &trampoline, jump))
        return false;
    for (uint64_t offset = 0; offset < offsetof(struct trampoline, record); offset++) {
        uint64_t pc = order.address + offset, sp = 0;
        fuzz_require(trampoline_translate(&trampoline, &pc, &sp) && pc - patch->site <= patch->size,
                     "a trampoline stands for its patch");
    }
    return true;
}

static void plan_counting(const struct elf_image *image)
{
    count_patterns patterns = {0};
    count_patterns_add(&patterns, ".", &(struct error){0});
    struct count_plan *plan = count_plan_make(image, NULL, &patterns);
    uint64_t end = 0, jump;
    VEC_EACH (planned, plan->patches) {
        fuzz_require(planned->patch.site >= end, "patches do not overlap");
        end = planned->patch.site + planned->patch.size;
        build(&planned->patch, ENTER_COUNTING);
        count_plan_find_tail_call(plan, planned->patch.site, (struct callee){plan, 0}, &jump);
    }
    count_plan_free(plan);
    count_patterns_free(&patterns);
}

static size_t count_hooks(const void *data, size_t size)
{
    char *copy = memcpy(xmalloc(size + 1), data, size);
    elf_version(EV_CURRENT);
    struct elf_image image = {
        .path = "input", .elf = elf_memory(copy, size), .mapping = {data, size}};
    struct named_function take = {"Arena::take", "arena", true, {.size = 2}};
    struct plan_order order = {&image, .named = &(struct named_functions){&take, 1, 1},
                               .is_program = true, .outcomes = (uint8_t[1]){0}};
    GElf_Ehdr header;
    struct module_plan *plan = NULL;
    if (gelf_getehdr(image.elf, &header)) {
        image.machine = header.e_machine;
        image.sections[SECTION_SYMTAB] = elf_getscn(image.elf, 1);
        image.sections[SECTION_STRTAB] = elf_getscn(image.elf, 2);
        plan = allocator_plan_make(&order);
        plan_counting(&image);
    }
    size_t count = plan ? plan->hook_count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct patch *patch = &plan->hooks[i].patch;
        fuzz_require(patch->size >= PATCH_JUMP_BYTES && patch->size <= PATCH_MAX_BYTES,
                     "a patch has room for its jump");
        build(patch, plan->hooks[i].role == ROLE_CLIENT_CALL ? ENTER_MIDWAY : ENTER_GUARDED);
    }
    free(plan);
    elf_end(image.elf);
    free(copy);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    count_hooks(data, size);

    struct patch patch = {0};
    memcpy(&patch, data, size < sizeof patch ? size : sizeof patch);
    patch.site %= 1 << 30;
    for (enum trampoline_entry entry = ENTER_AS_THUNK; entry <= ENTER_NOTHING; entry++)
        build(&patch, entry);

    char *text = check_allocation(strndup((const char *)data, size));
    struct named_functions functions = {0};
    struct error error = {0};
    if (named_functions_add(&functions, text, size % 2, &error))
        named_functions_finish(&functions, &error);
    named_functions_free(&functions);
    free(text);
    return 0;
}

static void make_seed(const char *const names[FUNCTIONS], size_t hook_count)
{
    static const uint8_t code[FUNCTIONS][FUNCTION_BYTES] = {
        "\xf3\x0f\x1e\xfa\x50\xe8\x16\x00\x00\x00\x58\xc3", /* endbr64, and a call of the next */
        "\x48\x85\xff\x74\x07\x48\x8b\x05\x10\x00\x00\x00\xc3", /* a branch, and a load */
        "\x48\x8d\x05\x10\x00\x00\x00\xff\x15\x00\x01\x00\x00\xc3",
        ("\xb8\x01\x13\x00\x00\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48"
         "\x87\xdb\xc3")}; /* a request to Valgrind */
    struct seed seed = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_machine = EM_X86_64,
                   .e_phoff = AT(segments),
                   .e_phnum = COUNT_OF(seed.segments),
                   .e_shoff = AT(sections),
                   .e_shnum = COUNT_OF(seed.sections)},
        .segments = {{.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = sizeof seed},
                     {.p_type = PT_GNU_EH_FRAME, .p_vaddr = AT(index)}},
        .sections = {[1] = {.sh_type = SHT_SYMTAB,
                            .sh_offset = AT(symbols),
                            .sh_size = sizeof seed.symbols},
                     {.sh_type = SHT_STRTAB, .sh_offset = AT(names), .sh_size = sizeof seed.names}},
        .index = {0x3b031b01, AT(cie) - AT(index) - 4, FUNCTIONS},
        .cie = {20, 0, 0x00527a01, 0x01107801, 0x1b}, /* "zR", with relative addresses */
    };
    memcpy(seed.code, code, sizeof code);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint32_t start = AT(code) + i * FUNCTION_BYTES, fde = AT(fdes) + i * sizeof *seed.fdes;
        memcpy(seed.names[i], names[i], strlen(names[i]));
        seed.symbols[i] =
            (Elf64_Sym){i * sizeof *seed.names, STT_FUNC, 0, 1, start, FUNCTION_BYTES};
        seed.index[3 + 2 * i] = start - AT(index);
        seed.index[4 + 2 * i] = fde - AT(index);
        memcpy(seed.fdes[i], (uint32_t[6]){20, fde + 4 - AT(cie), start - fde - 8, FUNCTION_BYTES},
               sizeof *seed.fdes);
    }
    fuzz_require(count_hooks(&seed, sizeof seed) == hook_count, "the seed's functions are hooked");
    fuzz_seed(&seed, sizeof seed);
}

void fuzz_make_seeds(void)
{
    make_seed((const char *[]){"malloc", "free", "_Znwm", "main"}, 4);
    make_seed((const char *[]){"x_mallocx", "je_malloc_default", "x_free", "x_free.part.0"}, 4);
    make_seed((const char *[]){"mi_free", "_mi_malloc_generic", "_ZN5Arena4takeEm", "main"}, 4);
    fuzz_seed("nodes=take(pool, _, count, size) ", strlen("nodes=take(pool, _, count, size) "));
}
