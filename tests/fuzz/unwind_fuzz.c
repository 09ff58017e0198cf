/* The input is a module's .eh_frame_hdr and what follows it. Its functions are walked through. */
#include "fuzz.h"

#include "base/map.h"
#include "unwind/walk.h"

#include <link.h>
#include <sys/param.h>

enum { TABLES = 0x500000, STACK = 0x7000000, STACK_BYTES = 4096, MAX_FUNCTIONS = 24, DEPTH = 8 };

struct module {
    struct unwind_tables tables;
    uint64_t starts[MAX_FUNCTIONS];
    size_t count;
};

/* The stack holds addresses in itself, and in the functions. */
static bool read_word(void *context, uint64_t address, uint64_t *value)
{
    const struct module *module = context;
    uint64_t random = hash_mix(address);
    *value = random % 3 ? module->starts[random % module->count] + (random >> 58)
                        : address + (random >> 59) * 8;
    return address - STACK < STACK_BYTES;
}

static unwind_rule find_rule(void *context, uint64_t return_address)
{
    return rule_from_tables(&((struct module *)context)->tables, return_address);
}

static bool find_tables(void *context, uint64_t return_address, struct unwind_tables *tables)
{
    *tables = ((struct module *)context)->tables;
    return return_address;
}

static void walk_from(struct module *module, uint64_t pc, bool every_register)
{
    static struct rule_cache cache;
    struct rule_source rules = {&cache, find_rule, find_tables, module};
    uint64_t frames[DEPTH];
    struct walk walk = {&rules, {read_word, module}, every_register, 0, frames, DEPTH, 0};
    struct unwind_registers registers = {.known = UNWIND_EVERY_REGISTER};
    for (size_t number = 0; number < UNWIND_REGISTERS; number++)
        registers.value[number] = STACK + 512 + 16 * number;
    registers.value[UNWIND_PC] = pc;
    walk_stack(&walk, &registers, true);
    fuzz_require(walk.count <= DEPTH, "the walk stays within its frames");
    for (size_t i = 0; i < walk.count; i++) { /* or a rule would outlast its input */
        _Atomic uint64_t *set = rule_cache_set(&cache, frames[i]);
        set[0] = set[1] = 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct module module = {.tables = {data, size, TABLES, TABLES}};
    struct cursor header = {data, data + size, false};
    cursor_skip(&header, 4);
    uint64_t entry = TABLES + 4 + (uint64_t)cursor_signed(&header, 4), start;
    while (module.count < MAX_FUNCTIONS && (entry = eh_frame_next(&module.tables, entry, &start)))
        module.starts[module.count++] = start;
    for (size_t i = 0; i < module.count; i++) {
        for (uint64_t offset = 0; offset < 64; offset = offset * 4 + 1) {
            walk_from(&module, module.starts[i] + offset, false);
            walk_from(&module, module.starts[i] + offset, true);
        }
    }
    return 0;
}

static int add_small_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    const ElfW(Phdr) *first = module->dlpi_phdr, *end = first + module->dlpi_phnum;
    uint64_t index = 0;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        index = segment->p_type == PT_GNU_EH_FRAME ? segment->p_vaddr : index;
    for (const ElfW(Phdr) *segment = first; index && segment < end; segment++) {
        size = segment->p_vaddr + segment->p_filesz - index;
        if (segment->p_type == PT_LOAD && segment->p_vaddr <= index && size < 8192)
            fuzz_seed((const void *)(module->dlpi_addr + index), size);
    }
    return unused != NULL;
}

void fuzz_make_seeds(void)
{
    /* One signal frame, whose rules are expressions, with remembered states. */
    // clang-format off
    static const uint8_t tables[] = {
        1, 0x1b, 0x03, 0x3b, 16, 0, 0, 0, 1, 0, 0, 0, 0, 16, 0, 0, 44, 0, 0, 0,
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 'S', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0,
        52, 0, 0, 0, 28, 0, 0, 0, 0xcc, 15, 0, 0, 64, 0, 0, 0, 0,
        0x41, 0x0e, 16, 0x86, 2, 0x0a, 0x43, 0x0d, 6, 0x44, 0x0b, 0x42,
        0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22,
        0x10, 6, 2, 0x76, 0, 0x48, 0x16, 3, 3, 0x77, 16, 0x06, 0, 0,
        0, 0, 0, 0};
    // clang-format on
    fuzz_seed(tables, sizeof tables);
    dl_iterate_phdr(add_small_module, NULL);
}
