#include "unit.h"

#include "wire/cpu.h"
#include "wire/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SELF "/proc/self/exe"

struct file {
    char path[32];
    int descriptor;
};

static struct file file_of(const void *bytes, size_t size)
{
    struct file file = {.descriptor = memfd_create("program", 0)};
    assert_int_equal(write(file.descriptor, bytes, size), size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

static enum exec_verdict verdict_on(const void *bytes, size_t size)
{
    struct file file = file_of(bytes, size);
    enum exec_verdict verdict = executable_inspect(AT_FDCWD, file.path, SELF);
    assert_int_equal(executable_inspect(file.descriptor, "", SELF), verdict);
    assert_int_equal(close(file.descriptor), 0);
    return verdict;
}

static enum exec_verdict verdict_on_script(const char *before, const char *path, const char *after)
{
    char text[128];
    return verdict_on(text, (size_t)snprintf(text, sizeof text, "%s%s%s", before, path, after));
}

struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    char loader[64];
};

/* A static one if `loader` is empty. */
static struct program program_for(const char *loader)
{
    struct program program = {
        .header = {.e_ident = ELFMAG "\2",
                   .e_machine = PROCESSOR_ELF_MACHINE,
                   .e_phoff = offsetof(struct program, segment),
                   .e_phnum = 1},
        .segment = {*loader ? PT_INTERP : PT_LOAD, .p_offset = offsetof(struct program, loader)},
    };
    snprintf(program.loader, sizeof program.loader, "%s", loader);
    return program;
}

TEST(paths_are_judged)
{
    assert_int_equal(executable_inspect(AT_FDCWD, SELF, SELF), EXEC_FOLLOWED);
    assert_int_equal(executable_inspect(AT_FDCWD, "/", SELF), EXEC_FOLLOWED);
    assert_int_equal(executable_inspect(AT_FDCWD, "/proc/absent", SELF), EXEC_MISSING);
    assert_int_equal(executable_inspect(AT_FDCWD, SELF, "/proc/absent"), EXEC_AGENT_OUT_OF_REACH);
}

TEST(headers_are_judged)
{
    struct program program = program_for("");
    assert_int_equal(verdict_on(&program, sizeof program), EXEC_STATIC);
    program.header.e_machine = EM_RISCV;
    assert_int_equal(verdict_on(&program, sizeof program), EXEC_OTHER_ARCHITECTURE);
    program = program_for("");
    program.header.e_ident[EI_CLASS] = ELFCLASS32;
    assert_int_equal(verdict_on(&program, sizeof program), EXEC_OTHER_ARCHITECTURE);
}

TEST(a_loader_must_name_a_recent_glibc_wherever_it_does_so)
{
    for (size_t at = 1000; at < 1040; at++) {
        char bytes[2048] = {0};
        snprintf(bytes + at, sizeof bytes - at, "GLIBC_2.%d", at % 8 ? 35 : 34);
        struct file loader = file_of(bytes, sizeof bytes);
        struct program program = program_for(loader.path);
        assert_int_equal(verdict_on(&program, sizeof program),
                         at % 8 ? EXEC_FOLLOWED : EXEC_OTHER_LIBC);
        close(loader.descriptor);
    }
}

TEST(a_script_is_judged_by_its_interpreter)
{
    struct program program = program_for("");
    struct file interpreter = file_of(&program, sizeof program);
    assert_int_equal(verdict_on_script("#!", interpreter.path, ""), EXEC_STATIC);
    assert_int_equal(verdict_on_script("#! \t", interpreter.path, " -e\n"), EXEC_STATIC);
    assert_int_equal(verdict_on_script("#!", SELF, "\n"), EXEC_FOLLOWED);
    assert_int_equal(verdict_on_script("#!", "/proc/absent", "\n"), EXEC_MISSING);
    assert_int_equal(verdict_on_script("#!", "", "\n"), EXEC_FOLLOWED);
    close(interpreter.descriptor);
}

TEST(a_script_that_is_its_own_interpreter_gets_a_verdict)
{
    struct file script = file_of("#!", 2);
    dprintf(script.descriptor, "%s\n", script.path);
    assert_int_equal(executable_inspect(AT_FDCWD, script.path, SELF), EXEC_FOLLOWED);
    close(script.descriptor);
}

TEST(damaged_programs_get_a_verdict)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct program program = program_for("/proc/absent");
        for (int i = 0; i < 4; i++)
            ((uint8_t *)&program)[random_below(&seed, offsetof(struct program, loader))] ^= 0x81;
        assert_true(verdict_on(&program, random_below(&seed, sizeof program)) < EXEC_VERDICTS);
    }
}

TEST(the_search_is_that_of_execvp)
{
    char found[32];
    assert_true(executable_search("exe", "/proc/absent::/proc/self", found, sizeof found));
    assert_string_equal(found, SELF);
    assert_true(executable_search(SELF, "/bin", found, sizeof found));
    assert_string_equal(found, SELF);
    assert_true(executable_search("sh", NULL, found, sizeof found));
    assert_string_equal(found, "/bin/sh");
    assert_false(executable_search("status", "/proc/self", found, sizeof found));
    assert_false(executable_search("fd", "/proc/self", found, sizeof found));
    assert_false(executable_search("exe", "/proc/self", found, strlen(SELF)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_judged),
        cmocka_unit_test(headers_are_judged),
        cmocka_unit_test(a_loader_must_name_a_recent_glibc_wherever_it_does_so),
        cmocka_unit_test(a_script_is_judged_by_its_interpreter),
        cmocka_unit_test(a_script_that_is_its_own_interpreter_gets_a_verdict),
        cmocka_unit_test(damaged_programs_get_a_verdict),
        cmocka_unit_test(the_search_is_that_of_execvp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
