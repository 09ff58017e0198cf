#include "symbol/dwarf/dwarf_package.h"

#include "base/cursor.h"
#include "base/memory.h"

/* The kinds of the index's columns. GNU's version 2 has other sections under 5 and 8. */
enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_LINE = 4,
    COLUMN_LOCATIONS = 5,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8,
};

enum { MAX_COLUMNS = 16, GNU_VERSION = 2, STANDARD_VERSION = 5 };

/* One unit's row of the index. */
struct row {
    const struct elf_image *package;
    bool is_standard;
    struct cursor kinds, offsets, sizes; /* four bytes for each column */
};

static struct cursor cursor_of(struct bytes bytes)
{
    const uint8_t *start = bytes.size ? bytes.data : (const uint8_t *)"";
    return (struct cursor){start, start + bytes.size, false};
}

static uint64_t number_at(struct cursor table, uint64_t index, size_t size)
{
    cursor_skip(&table, index * size);
    return cursor_unsigned(&table, size);
}

static struct cursor take_row(struct cursor *index, uint64_t rows, uint64_t row, uint64_t size)
{
    struct cursor table = cursor_take(index, rows * size);
    cursor_skip(&table, row * size);
    return cursor_take(&table, size);
}

static bool find_row(const struct elf_image *package, uint64_t id, struct row *row)
{
    struct cursor index = cursor_of(elf_image_section(package, SECTION_CU_INDEX));
    uint64_t version = cursor_unsigned(&index, 4), columns = cursor_unsigned(&index, 4);
    uint64_t rows = cursor_unsigned(&index, 4), slots = cursor_unsigned(&index, 4);
    struct cursor ids = cursor_take(&index, 8 * slots), numbers = cursor_take(&index, 4 * slots);
    if (index.failed || (version != GNU_VERSION && version != STANDARD_VERSION) ||
        columns > MAX_COLUMNS)
        return false;
    for (uint64_t tries = 0, slot = id; tries < slots; tries++, slot += id >> 32 | 1) {
        uint64_t number = number_at(numbers, slot & (slots - 1), 4);
        if (!number)
            break;
        if (number_at(ids, slot & (slots - 1), 8) != id)
            continue;
        *row = (struct row){package, version == STANDARD_VERSION,
                            .kinds = cursor_take(&index, 4 * columns)};
        row->offsets = take_row(&index, rows, number - 1, 4 * columns);
        row->sizes = take_row(&index, rows, number - 1, 4 * columns);
        return !row->sizes.failed;
    }
    return false;
}

/* The unit's part of a section. Empty if it has none. */
static struct bytes part_of(struct row row, enum column column, enum section_id id)
{
    struct bytes section = elf_image_section(row.package, id);
    while (row.kinds.at < row.kinds.end) {
        uint64_t offset = cursor_unsigned(&row.offsets, 4), size = cursor_unsigned(&row.sizes, 4);
        if (cursor_unsigned(&row.kinds, 4) == column && size && offset + size <= section.size)
            return (struct bytes){section.data + offset, size};
    }
    return (struct bytes){0};
}

/* All units share the package's strings, and each lists the offsets of those that it uses. */
static void copy_strings(struct row row, bool is_64_bit, byte_buffer *offsets, byte_buffer *strings)
{
    struct bytes all = elf_image_section(row.package, SECTION_STR_DWO);
    struct cursor list = cursor_of(part_of(row, COLUMN_STR_OFFSETS, SECTION_STR_OFFSETS_DWO));
    size_t size = is_64_bit ? 8 : 4, header_size = row.is_standard ? 2 * size : 0;
    const uint8_t *header = cursor_skip(&list, header_size);
    if (header)
        buffer_add(offsets, header, header_size);
    /* A list that repeats itself must not grow without bound. */
    while (list.at < list.end && strings->count <= 2 * all.size) {
        const char *text = bytes_string(all, cursor_unsigned(&list, size));
        buffer_add_number(offsets, strings->count, size);
        buffer_add(strings, text ? text : "", text ? strlen(text) + 1 : 1);
    }
}

byte_buffer dwarf_package_unpack(const struct elf_image *package, uint64_t unit_id)
{
    struct row row;
    struct bytes info = {0};
    if (find_row(package, unit_id, &row))
        info = part_of(row, COLUMN_INFO, SECTION_INFO_DWO);
    if (!info.size)
        return (byte_buffer){0};
    byte_buffer offsets = {0}, strings = {0};
    copy_strings(row, number_at(cursor_of(info), 0, 4) == UINT32_MAX, &offsets, &strings);
    const struct small_section sections[] = {
        {".debug_info.dwo", info},
        {".debug_abbrev.dwo", part_of(row, COLUMN_ABBREV, SECTION_ABBREV_DWO)},
        {".debug_line.dwo", part_of(row, COLUMN_LINE, SECTION_LINE_DWO)},
        {row.is_standard ? ".debug_loclists.dwo" : ".debug_loc.dwo",
         part_of(row, COLUMN_LOCATIONS, row.is_standard ? SECTION_LOCLISTS_DWO : SECTION_LOC_DWO)},
        {".debug_rnglists.dwo",
         row.is_standard ? part_of(row, COLUMN_RNGLISTS, SECTION_RNGLISTS_DWO) : (struct bytes){0}},
        {".debug_str_offsets.dwo", {offsets.items, offsets.count}},
        {".debug_str.dwo", {strings.items, strings.count}},
    };
    byte_buffer file = small_elf_make(sections, COUNT_OF(sections));
    VEC_FREE(strings);
    VEC_FREE(offsets);
    return file;
}
