#include "unit.h"

#include "unwind/expression.h"
#include "unwind/walk.h"

#include <sys/mman.h>

#define CODE(...) \
    ((struct code){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

enum { PAGE = 4096, TABLES = 0x500000, START = 0x400000, LENGTH = 0x400, STACK = 0x7000 };

/* Call frame instructions and expression operations, as DWARF numbers them. */
enum { ADVANCE = 0x40, SAVED = 0x80, RESTORE = 0xc0, ADVANCE2 = 3, UNDEFINED = 7 };
enum { REMEMBER = 10, RECALL, CFA, CFA_REGISTER, CFA_OFFSET, CFA_EXPRESSION, SAVED_EXPRESSION };
enum { DEREF = 6, CONST1S = 9, CONST2U, DUP = 0x12, DROP, SWAP = 0x16, AND = 0x1a, MINUS = 0x1c };
enum { PLUS = 0x22, SHL = 0x24, GE = 0x2a, LIT = 0x30, BREG = 0x70, RBX = 3 };

struct code {
    const uint8_t *bytes;
    size_t size;
};

/* Room that ends at an unreadable page. */
static uint8_t *fenced(size_t size)
{
    static uint8_t *pages;
    if (!pages) {
        pages = mmap(NULL, 2 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(pages, PAGE, PROT_READ | PROT_WRITE), 0);
    }
    return pages + PAGE - size;
}

/* An index, the usual CIE, and one function at START. */
static struct unwind_tables tables_of(struct code program)
{
    struct __attribute__((packed)) {
        uint8_t encodings[4];
        int32_t section, count, start, fde;
        uint32_t cie_length, cie_id;
        uint8_t cie[14];
        uint32_t fde_length, cie_distance, function_start, function_length;
        uint8_t augmentation_length;
    } head = {
        .encodings = {1, 0x1b, 0x03, 0x3b},
        .count = 1,
        .start = START - TABLES,
        .fde = 42,
        .cie_length = 18,
        .cie = {1, 'z', 'R', 0, 1, 0x78, UNWIND_PC, 1, 0x03, CFA, UNWIND_SP, 8, SAVED | UNWIND_PC,
                1},
        .fde_length = 13 + (uint32_t)program.size,
        .cie_distance = 26,
        .function_start = START,
        .function_length = LENGTH,
    };
    size_t size = sizeof head + program.size;
    uint8_t *bytes = memcpy(fenced(size), &head, sizeof head);
    memcpy(bytes + sizeof head, program.bytes, program.size);
    return (struct unwind_tables){bytes, size, TABLES, .index_address = TABLES};
}

static unwind_rule rule_at(struct code program, int offset)
{
    struct unwind_tables tables = tables_of(program);
    return rule_from_tables(&tables, START + offset + 1);
}

#define WITH_FRAME_POINTER                                                                        \
    CODE(ADVANCE | 1, CFA_OFFSET, 16, SAVED | UNWIND_FP, 2, ADVANCE | 3, CFA_REGISTER, UNWIND_FP, \
         ADVANCE2, 0, 1, REMEMBER, CFA, UNWIND_SP, 8, RESTORE | UNWIND_FP, ADVANCE | 1, RECALL)
#define REALIGNED                                                                                  \
    CODE(SAVED_EXPRESSION, UNWIND_FP, 2, BREG + UNWIND_FP, 0, CFA_EXPRESSION, 3, BREG + UNWIND_FP, \
         0x68, DEREF)

TEST(each_instruction_has_its_row)
{
    assert_int_equal(rule_at(WITH_FRAME_POINTER, 0), RULE_MAKE(RULE_FROM_SP, 8, 0));
    assert_int_equal(rule_at(WITH_FRAME_POINTER, 3), RULE_MAKE(RULE_FROM_SP, 16, 16));
    assert_int_equal(rule_at(WITH_FRAME_POINTER, 4), RULE_FRAME_POINTER);
    assert_int_equal(rule_at(WITH_FRAME_POINTER, 259), RULE_FRAME_POINTER);
    assert_int_equal(rule_at(WITH_FRAME_POINTER, 260), RULE_MAKE(RULE_FROM_SP, 8, 0));
    assert_int_equal(rule_at(WITH_FRAME_POINTER, LENGTH - 1), RULE_FRAME_POINTER);
    assert_int_equal(rule_at(WITH_FRAME_POINTER, LENGTH), RULE_UNKNOWN);
    assert_int_equal(rule_at(WITH_FRAME_POINTER, -1), RULE_PLANTED);
    assert_int_equal(rule_at(WITH_FRAME_POINTER, -2), RULE_UNKNOWN);
}

TEST(rows_are_reduced_only_where_nothing_is_lost)
{
    assert_int_equal(rule_at(CODE(UNDEFINED, UNWIND_PC), 0), RULE_ROOT);
    assert_int_equal(rule_at(REALIGNED, 0), RULE_MAKE(RULE_REALIGNED, 24, 0));
    assert_int_equal(rule_offset(rule_at(CODE(CFA_OFFSET, 0xf8, 0xff, 0xff, 3), 0)), (8 << 20) - 8);
    assert_int_equal(rule_at(CODE(CFA_OFFSET, 0x80, 0x80, 0x80, 4), 0), RULE_COMPLEX);
    assert_int_equal(rule_at(CODE(CFA_OFFSET, 12), 0), RULE_COMPLEX);
    assert_int_equal(rule_at(CODE(CFA_REGISTER, RBX), 0), RULE_COMPLEX);
    assert_int_equal(rule_at(CODE(SAVED | UNWIND_FP, 0x80, 1), 0), RULE_COMPLEX);
    assert_int_equal(rule_at(CODE(RECALL), 0), RULE_COMPLEX);
    assert_int_equal(rule_at(CODE(REMEMBER, REMEMBER, REMEMBER, REMEMBER), 0), RULE_COMPLEX);
}

/* Eight words at STACK, each a return address into the one function. */
static bool read_word(void *context, uint64_t address, uint64_t *value)
{
    (void)context;
    *value = START + 8 + (address - STACK);
    return address - STACK < 64;
}

static const struct unwind_memory memory = {read_word, NULL};
static const struct unwind_registers registers = {
    .value = {[UNWIND_FP] = STACK + 32, [UNWIND_SP] = STACK, [UNWIND_PC] = START + 12},
    .known = 1 << UNWIND_FP | 1 << UNWIND_SP | 1 << UNWIND_PC};

enum { FAILS = 0xfa11 };

static uint64_t value_of(struct code code)
{
    const uint8_t *bytes = memcpy(fenced(code.size), code.bytes, code.size);
    struct cursor cursor = {bytes, bytes + code.size, false};
    uint64_t value;
    return expression_evaluate(cursor, NULL, &registers, &memory, &value) ? value : FAILS;
}

TEST(expressions_are_evaluated)
{
    /* That of a PLT entry, whose push lies before its byte 11. */
    assert_int_equal(value_of(CODE(BREG + UNWIND_SP, 8, BREG + UNWIND_PC, 0, LIT + 15, AND,
                                   LIT + 11, GE, LIT + 3, SHL, PLUS)),
                     STACK + 16);
    assert_int_equal(value_of(CODE(BREG + UNWIND_FP, 0x78, DEREF)), START + 32);
    assert_int_equal(value_of(CODE(CONST1S, 0xfe, CONST2U, 0, 0x80, SWAP, MINUS)), 0x8002);
    assert_int_equal(value_of(CODE(LIT + 4, DUP, PLUS, LIT, DROP)), 8);
}

TEST(faulty_expressions_fail)
{
    assert_int_equal(value_of(CODE(BREG + RBX, 0)), FAILS);
    assert_int_equal(value_of(CODE(LIT, DEREF)), FAILS);
    assert_int_equal(value_of(CODE(LIT, PLUS)), FAILS);
    assert_int_equal(value_of(CODE(CONST2U, 1)), FAILS);
    assert_int_equal(value_of(CODE(LIT, LIT, 0xff)), FAILS);
    assert_int_equal(value_of(CODE(LIT, DUP, DUP, DUP, DUP, DUP, DUP, DUP, DUP)), FAILS);
}

static unwind_rule find_rule(void *tables, uint64_t return_address)
{
    return rule_from_tables(tables, return_address);
}

static bool find_tables(void *tables, uint64_t return_address, struct unwind_tables *found)
{
    (void)return_address;
    *found = *(struct unwind_tables *)tables;
    return true;
}

enum { CAPACITY = 16 };

/* Returns the number of frames. */
static size_t walk_with(struct unwind_tables tables, bool every_register)
{
    static struct rule_cache cache;
    for (uint64_t address = START; address < START + 80; address += 4)
        rule_cache_set(&cache, address)[0] = rule_cache_set(&cache, address)[1] = 0;
    uint64_t frames[CAPACITY];
    struct rule_source rules = {&cache, find_rule, find_tables, .context = &tables};
    struct walk walk = {&rules, memory, every_register, .frames = frames, .capacity = CAPACITY};
    struct unwind_registers start = registers;
    walk_stack(&walk, &start, false);
    return walk.count;
}

TEST(a_walk_stops_where_the_memory_does)
{
    for (int every_register = 0; every_register < 2; every_register++) {
        assert_int_equal(walk_with(tables_of(CODE(CFA_OFFSET, 16)), every_register), 5);
        assert_int_equal(walk_with(tables_of(CODE(CFA_OFFSET, 0)), every_register), 1);
    }
    assert_int_equal(walk_with(tables_of(CODE(CFA_EXPRESSION, 2, BREG + UNWIND_SP, 32)), false), 3);
}

TEST(damaged_tables_are_never_read_past_their_end)
{
    uint64_t seed = 1;
    size_t stepped = 0;
    for (int round = 0; round < 100000; round++) {
        struct unwind_tables tables = tables_of(round % 2 ? WITH_FRAME_POINTER : REALIGNED);
        for (uint64_t left = 1 + random_below(&seed, 4); left--;) {
            size_t at = random_below(&seed, tables.size);
            fenced(tables.size)[at] = (uint8_t)random_next(&seed);
        }
        size_t count = walk_with(tables, round % 4 < 2);
        assert_true(count <= CAPACITY);
        stepped += count > 1;
    }
    assert_in_range(stepped, 1000, 99000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_has_its_row),
        cmocka_unit_test(rows_are_reduced_only_where_nothing_is_lost),
        cmocka_unit_test(expressions_are_evaluated),
        cmocka_unit_test(faulty_expressions_fail),
        cmocka_unit_test(a_walk_stops_where_the_memory_does),
        cmocka_unit_test(damaged_tables_are_never_read_past_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
