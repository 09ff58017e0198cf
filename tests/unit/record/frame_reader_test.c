#include "record/remote/frame_reader.h"
#include "unit.h"

#include "record/remote/code_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_CODE_BYTES = 8 << 20 };

static bool are_equal(struct cursor a, struct cursor b)
{
    return a.end - a.at == b.end - b.at && memcmp(a.at, b.at, (size_t)(a.end - a.at)) == 0;
}

/* libc's tables are small enough to be copied, and have some long entries. */
TEST(finds_the_same_functions_as_a_copy)
{
    elf_version(EV_CURRENT);
    struct link_map *libc;
    assert_int_equal(dlinfo(dlopen("libc.so.6", RTLD_LAZY), RTLD_DI_LINKMAP, (void *)&libc), 0);
    int descriptor = open(libc->l_name, O_RDONLY);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    struct code_file file = {0};
    unwind_copy(&file, elf, descriptor);
    struct unwind_tables copied = file.tables, read = copied;
    assert_null(copied.reader);

    enum { OFFSET = 100 };
    FILE *stored = tmpfile();
    assert_int_equal(pwrite(fileno(stored), copied.bytes, copied.size, OFFSET), copied.size);
    GElf_Shdr section = {.sh_addr = copied.address, .sh_offset = OFFSET, .sh_size = copied.size};
    read.reader = frame_reader_open(fileno(stored), &section, copied.address);
    assert_non_null(read.reader);

    uint64_t covered = 0;
    struct unwind_function wanted, found;
    for (uint64_t address = 0; address < MOST_CODE_BYTES; address += 16) {
        bool is_covered = eh_frame_find(&copied, address, &wanted);
        assert_int_equal(eh_frame_find(&read, address, &found), is_covered);
        if (!is_covered)
            continue;
        assert_true(found.start == wanted.start && found.end == wanted.end);
        assert_true(are_equal(found.program, wanted.program));
        assert_true(are_equal(found.common_program, wanted.common_program));
        covered = covered ? covered : address;
    }
    assert_true(covered);

    assert_int_equal(ftruncate(fileno(stored), 0), 0);
    assert_false(eh_frame_find(&read, covered, &found));
    frame_reader_close(read.reader);
    fclose(stored);
    unwind_copy_free(&copied);
    elf_end(elf);
    close(descriptor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_the_same_functions_as_a_copy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
