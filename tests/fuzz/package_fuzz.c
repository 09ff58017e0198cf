/* The input is a .dwp file's index, and each of its other sections too. */
#include "fuzz.h"

#include "symbol/dwarf/dwarf_package.h"

enum { UNIT_ID = 6 };

static size_t unpack(const void *data, size_t size)
{
    elf_version(EV_CURRENT);
    byte_buffer headers;
    struct elf_image package = {
        .elf = small_elf_open(&(struct small_section){"all", {data, size}}, 1, &headers)};
    for (size_t id = SECTION_CU_INDEX; size && id <= SECTION_STR_OFFSETS_DWO; id++)
        package.sections[id] = elf_getscn(package.elf, 1);
    byte_buffer file = dwarf_package_unpack(&package, UNIT_ID);
    size_t file_size = file.count;
    VEC_FREE(file);
    elf_end(package.elf);
    VEC_FREE(headers);
    return file_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_require(unpack(data, size) < 16 * size + 4096, "a unit is about as large as its parts");
    return 0;
}

void fuzz_make_seeds(void)
{
    // clang-format off
    uint32_t index[] = {
        5, 3, 1, 2,       /* version, columns, units, slots */
        UNIT_ID, 0, 0, 0, /* the slots' ids */
        1, 0,             /* and rows */
        1, 3, 6,          /* the columns' kinds, offsets and sizes */
        0, 8, 32,
        8, 8, 24,
    };
    // clang-format on
    fuzz_require(unpack(index, sizeof index) > 0, "the seed has the unit");
    fuzz_seed(index, sizeof index);
    index[0] = 2;
    fuzz_seed(index, sizeof index);
}
