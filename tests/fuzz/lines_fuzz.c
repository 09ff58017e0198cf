/* The input is a line table of DWARF, and its strings too. */
#include "fuzz.h"

#include "symbol/dwarf/line_table.h"

#include <string.h>

static struct bytes input;

/* The linker sends the table's calls of elf_image_section here. */
struct bytes give_input(const struct elf_image *image,
                        enum section_id id) __asm__("__wrap_elf_image_section");
struct bytes give_input(__attribute__((unused)) const struct elf_image *image,
                        __attribute__((unused)) enum section_id id)
{
    return input;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct elf_image image = {.code_start = 0x1000};
    struct line_table table = {0};
    input = (struct bytes){data, size};
    line_table_read(&table, &image, 0, size % 2 ? "/unit" : NULL);
    VEC_EACH (row, table.rows) {
        const struct line_row *found = line_table_find(&table, row->address + 1);
        fuzz_require(strlen(line_table_path(&table, (found ? found : row)->file)) < 2 * size + 16,
                     "a path is made of the input");
    }
    line_table_free(&table);
    return 0;
}

// clang-format off
#define PARAMETERS "\x01\x01\x01\xfb\x0e\x0d" "\0\x01\x01\x01\x01\0\0\0\x01\0\0\x01"
#define PROGRAM "\0\x09\x02\0\x10\0\0\0\0\0\0" "\x03\x09\x01\x4b\x04\x01\x05\x02\x08\x30\x09\x04\0\x02\x10" "\0\x01\x01"

void fuzz_make_seeds(void)
{
    static const char version_4[] =
        "\x3f\0\0\0" "\x04\0" "\x1c\0\0\0" PARAMETERS "d\0\0" "a\0\x01\0\0\0\0" PROGRAM;
    static const char version_5[] =
        "\x4d\0\0\0" "\x05\0\x08\0" "\x28\0\0\0" PARAMETERS
        "\x01\x01\x08\x01/\0" "\x02\x01\x1f\x02\x0b\x02" "\x22\0\0\0\0" "\x22\0\0\0\0" PROGRAM;
    fuzz_seed(version_4, sizeof version_4);
    fuzz_seed(version_5, sizeof version_5);
}
// clang-format on
