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

/* The input stands for the code too. */
static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct unwind_tables *tables = &((struct module *)context)->tables;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = tables->bytes[(address + i) % tables->size];
    return true;
}

static unwind_rule find_rule(void *context, uint64_t return_address)
{
    unwind_rule rule = rule_from_tables(&((struct module *)context)->tables, return_address);
    struct rule_source code = {.context = context, .read_code = read_code};
    return rule == RULE_UNKNOWN ? rule_from_code(&code, return_address, false) : rule;
}

static bool find_tables(void *context, uint64_t return_address, struct unwind_tables *tables)
{
    *tables = ((struct module *)context)->tables;
    return return_address;
}

/* The input as Go's table, its variables and its notes, and as a module without an index. */
static void search(const uint8_t *data, size_t size)
{
    struct go_frame frame;
    for (uint64_t offset = 0; offset < 1 << 20; offset = offset * 4 + 1)
        if (go_table_find(&(struct go_table){data, size, TABLES}, TABLES + offset, &frame))
            fuzz_require(frame.size >= 0, "a frame does not have a negative size");
    go_is_in_notes((struct cursor){data, data + size, false});
    uint64_t words[64] = {0};
    memcpy(words, data, MIN(size, sizeof words));
    const struct go_module *go = go_module_find(words, 64, 0, TABLES);
    fuzz_require(!go || go->table + go_module_table_size(go) <= TABLES, "a table is in its module");

    struct eh_index_entry entries[MAX_FUNCTIONS];
    struct unwind_tables tables = {data, size, TABLES, .own_index = entries};
    uint64_t section = eh_frame_locate(&tables, TABLES, TABLES + size, 1, UINT64_MAX);
    size_t count = eh_frame_make_index(&tables, section, entries, MAX_FUNCTIONS);
    for (size_t i = 1; i < count && count <= MAX_FUNCTIONS; i++)
        fuzz_require(entries[i - 1].start <= entries[i].start, "an index is sorted");
}

static void walk_from(struct module *module, uint64_t pc, bool every_register)
{
    static struct rule_cache cache;
    struct rule_source rules = {&cache, find_rule, find_tables, module, read_code};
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
    struct module module = {.tables = {data, size, TABLES, .index_address = TABLES}};
    if (!size)
        return 0;
    search(data, size);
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
    /* Go's table, with one function of 64 bytes. */
    static const uint32_t go[] = {
        0xfffffff1, 0x08010000, 1,  [8] = 72, [14] = 72, [16] = 80, [18] = 0x20040200,
        0x3c,       0,          12, 64,       [27] = 1,  [34] = 0};
    fuzz_seed(go, sizeof go);
    dl_iterate_phdr(add_small_module, NULL);
}
