#include "unit.h"

#include "../programs/jitdump_writer.h"
#include "base/memory.h"
#include "symbol/jit/jitdump.h"
#include "symbol/jit/perf_map.h"
#include "symbol/kernel_symbols.h"

#include <stdlib.h>
#include <unistd.h>

enum { LATER = 1000000, CODE_BYTES = 32 };

static const unsigned line_offsets[] = {0, 8};
static const char code[CODE_BYTES];

static void check_name(struct jit_name name, const char *function, const char *file, uint32_t line)
{
    assert_string_equal(name.function, function);
    assert_string_equal(name.file, file);
    assert_int_equal(name.line, line);
    jit_name_free(&name);
}

TEST(versions_of_a_function_have_one_name)
{
    static const struct {
        const char *text, *function, *file;
        uint32_t line;
    } cases[] = {
        {"JS:*f /a/b.js:3:15", "f", "/a/b.js", 3},
        {"JS:^f /a/b.js:3:15", "f", "/a/b.js", 3},
        {"LazyCompile:~f /a/b.js:3", "f", "/a/b.js", 3},
        {"JS:~get x /my files/b.js:2:1", "get x", "/my files/b.js", 2},
        {"JS:+f file:///a/b.mjs:7:1", "f", "/a/b.mjs", 7},
        {"JS:~resolve node:path:1217:10", "resolve", "node:path", 1217},
        {"Eval:~ /a/b.js:1:1", "(anonymous b.js:1)", "/a/b.js", 1},
        {"JS:", "(anonymous)", "", 0},
        {"Builtin:ArrayMap", "Builtins_ArrayMap", "", 0},
        {"RegExp:a b.(c)", "RegExp:a b.(c)", "", 0},
        {"long a.B.run(int, java.lang.String[])", "a.B.run", "", 0},
        {"void a.B$$Lambda$1/0x0000000800c01000.run()", "a.B$$Lambda$1.run", "", 0},
        {"La/B;run(I)J", "a.B.run", "", 0},
        {"StubRoutines (1)", "StubRoutines (1)", "", 0},
        {"_ZN1a3runEi", "a::run", "", 0},
        {"Function::call", "Function::call", "", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_name(jit_name_parse(cases[i].text), cases[i].function, cases[i].file, cases[i].line);
}

static FILE *sample_dump(void)
{
    static const char garbled[] = "\xfc\0\0\x1a.js";
    FILE *file = tmpfile();
    dump_header(file, 1);
    dump_lines(file, 0x1000, "a.src", sizeof "a.src", 10, line_offsets);
    dump_load(file, 100, 1, 0x1000, "first", code, CODE_BYTES);
    dump_move(file, 200, 1, 0x1000, 0x23f0, CODE_BYTES);
    dump_load(file, 300, 2, 0x1000, "second", code, CODE_BYTES);
    dump_lines(file, 0x3000, garbled, sizeof garbled, 5, line_offsets);
    dump_load(file, 400, 3, 0x3000, "JS:*f /a/b.js:4:1", code, CODE_BYTES);
    fflush(file);
    return file;
}

static struct jit_name resolve(const struct jitdump *dump, uint64_t address, uint64_t time)
{
    struct jit_name name;
    assert_true(jitdump_resolve(dump, address, time, &name));
    return name;
}

static void check_sample(struct jitdump *dump)
{
    check_name(resolve(dump, 0x1007, 50), "first", "a.src", 10);
    check_name(resolve(dump, 0x1008, 299), "first", "a.src", 11);
    check_name(resolve(dump, 0x1008, 300), "second", "", 0);
    check_name(resolve(dump, 0x23f0, 300), "first", "a.src", 10);
    check_name(resolve(dump, 0x240f, 300), "first", "a.src", 11);
    check_name(resolve(dump, 0x3000, 400), "f", "/a/b.js", 5);
    check_name(resolve(dump, 0x3008, 400), "f", "/a/b.js", 6);
    assert_false(jitdump_resolve(dump, 0x1000 + CODE_BYTES, 300, &(struct jit_name){0}));
    assert_int_equal(jitdump_version(dump, 0x1000, 299), 0);
    assert_int_not_equal(jitdump_version(dump, 0x1000, 300), 0);

    uint64_t until = LATER;
    assert_false(jitdump_pass_reuses(dump, 299, &until));
    assert_int_equal(until, 300);
    assert_true(jitdump_pass_reuses(dump, 300, &until));
    assert_false(jitdump_pass_reuses(dump, LATER, &until));
}

TEST(a_dump_may_be_read_after_every_byte)
{
    FILE *whole = sample_dump(), *growing = tmpfile();
    size_t spare = SIZE_MAX;
    struct jitdump *dump = jitdump_open(dup(fileno(growing)), &spare);
    rewind(whole);
    for (int byte; (byte = fgetc(whole)) != EOF;) {
        fputc(byte, growing);
        fflush(growing);
        jitdump_update(dump);
    }
    check_sample(dump);
    jitdump_close(dump);
    fclose(whole);
    fclose(growing);
}

TEST(an_index_stops_at_its_limit)
{
    FILE *file = sample_dump();
    size_t spare = 1;
    struct jitdump *dump = jitdump_open(dup(fileno(file)), &spare);
    jitdump_update(dump);
    assert_int_equal(spare, 0);
    assert_false(jitdump_resolve(dump, 0x3000, LATER, &(struct jit_name){0}));
    jitdump_close(dump);
    fclose(file);
}

static void damage(FILE *file, uint64_t *seed)
{
    uint64_t size = (uint64_t)ftell(file);
    for (uint64_t left = 1 + random_below(seed, 4); left--;) {
        uint64_t value = random_below(seed, 2) ? random_next(seed) : -random_below(seed, 2);
        assert_true(pwrite(fileno(file), &value, 1 + random_below(seed, sizeof value),
                           (off_t)random_below(seed, size)) > 0);
    }
    if (!random_below(seed, 4))
        assert_int_equal(ftruncate(fileno(file), (off_t)random_below(seed, size)), 0);
}

TEST(damage_to_a_dump_costs_only_names)
{
    size_t named = 0;
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        FILE *file = sample_dump();
        size_t spare = 1 << 20;
        struct jitdump *dump = jitdump_open(dup(fileno(file)), &spare);
        if (round % 2)
            jitdump_update(dump);
        damage(file, &seed);
        jitdump_update(dump);
        for (uint64_t address = 0x1008; address < 0x4000; address += 0x1000) {
            struct jit_name name;
            if (!jitdump_resolve(dump, address, 250, &name))
                continue;
            named++;
            assert_true(name.line <= INT32_MAX);
            jit_name_free(&name);
        }
        uint64_t until = UINT64_MAX;
        jitdump_pass_reuses(dump, jitdump_update(dump), &until);
        assert_int_equal(until, UINT64_MAX);
        jitdump_close(dump);
        fclose(file);
    }
    assert_in_range(named, 2000, 3999);
}

static void count_line(void *count, const struct perf_map_line *line)
{
    assert_true(line->start < line->end);
    struct jit_name name = jit_name_parse(line->name);
    assert_true(*name.function);
    jit_name_free(&name);
    ++*(size_t *)count;
}

static size_t count_lines(FILE *file)
{
    size_t count = 0;
    fflush(file);
    perf_map_read(fileno(file), 0, UINT64_MAX, count_line, &count);
    fclose(file);
    return count;
}

TEST(a_map_is_read_across_buffers_and_long_lines)
{
    FILE *file = tmpfile();
    for (int i = 0; i < 20000; i++)
        fprintf(file, "%x 10 %0*d\n", 16 * i, i == 7000 ? 200000 : 1, i);
    fputs("10 10\n-10 10 a\n10 0 a\n10 10 unfinished", file);
    assert_int_equal(count_lines(file), 19999);
}

TEST(damage_to_a_map_costs_only_names)
{
    size_t lines = 0;
    for (uint64_t round = 0, seed = 2; round < 2000; round++) {
        FILE *file = tmpfile();
        fputs("10 10 JS:*f /a.js:1:2\n0x20 0x10 void a.B/0x1.c(int)\r\n30 8 La;b()V\n", file);
        fflush(file);
        damage(file, &seed);
        lines += count_lines(file);
    }
    assert_in_range(lines, 1000, 5999);
}

static struct kernel_symbols *open_symbols(const char *text)
{
    FILE *file = tmpfile();
    fputs(text, file);
    fflush(file);
    char *path = xasprintf("/proc/self/fd/%d", fileno(file));
    struct kernel_symbols *symbols = kernel_symbols_open(path);
    free(path);
    fclose(file);
    return symbols;
}

TEST(kernel_symbols_name_functions_only)
{
    struct kernel_symbols *symbols = open_symbols("0000000000000000 A fixed_percpu_data\n"
                                                  "ffffffff81000000 T _stext\n"
                                                  "ffffffff81000000 T startup_64\n"
                                                  "ffffffff81000100 t helper.isra.0\n"
                                                  "ffffffff81000180 T __ia32_sys_getpid\n"
                                                  "ffffffff81000180 T __x64_sys_getpid\n"
                                                  "ffffffff81000200 T _etext\n"
                                                  "ffffffff81000300 D data\n"
                                                  "ffffffffc0002000 t later\t[one]\n"
                                                  "ffffffffc0001000 t earlier\t[two]\n");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffff810000ff), "startup_64");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffffc0001010), "earlier");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffffc0002000), "later");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffff81000100), "helper");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffff81000180), "__x64_sys_getpid");
    assert_null(kernel_symbols_find(symbols, 0xffffffff81000200));
    assert_null(kernel_symbols_find(symbols, 0xffffffff81000300));
    assert_null(kernel_symbols_find(symbols, 0xffffffffd0000000));
    assert_null(kernel_symbols_find(symbols, 0x1000));
    kernel_symbols_close(symbols);

    symbols = open_symbols("0000000000000000 T startup_64\n0000000000000000 t helper\n");
    assert_null(kernel_symbols_find(symbols, 0xffffffff81000000));
    kernel_symbols_close(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(versions_of_a_function_have_one_name),
        cmocka_unit_test(a_dump_may_be_read_after_every_byte),
        cmocka_unit_test(an_index_stops_at_its_limit),
        cmocka_unit_test(damage_to_a_dump_costs_only_names),
        cmocka_unit_test(a_map_is_read_across_buffers_and_long_lines),
        cmocka_unit_test(damage_to_a_map_costs_only_names),
        cmocka_unit_test(kernel_symbols_name_functions_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
