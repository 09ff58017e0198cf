/* Follows section 6.2 of the DWARF 5 standard, and of DWARF 4 for the older header. */
#include "symbol/dwarf/line_table.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <dwarf.h>

struct line_header {
    const struct elf_image *image;
    size_t offset_size;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
};

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(const struct line_header *header, struct cursor *input,
                               uint64_t form)
{
    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = cursor_string(input)};
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct bytes strings =
            elf_image_section(header->image, form == DW_FORM_strp ? SECTION_STR : SECTION_LINE_STR);
        return (struct field){
            .text = bytes_string(strings, cursor_unsigned(input, header->offset_size))};
    }
    case DW_FORM_udata:
        return (struct field){.number = cursor_uleb128(input)};
    case DW_FORM_data1:
        return (struct field){.number = cursor_unsigned(input, 1)};
    case DW_FORM_data2:
        return (struct field){.number = cursor_unsigned(input, 2)};
    case DW_FORM_data4:
        return (struct field){.number = cursor_unsigned(input, 4)};
    case DW_FORM_data8:
        return (struct field){.number = cursor_unsigned(input, 8)};
    case DW_FORM_data16:
        cursor_take(input, 16);
        break;
    case DW_FORM_block:
        cursor_take(input, cursor_uleb128(input));
        break;
    default:
        cursor_fail(input);
    }
    return (struct field){0};
}

/* DWARF 5 describes the fields of its folders and files, then lists them. */
static void read_described_list(struct line_table *table, const struct line_header *header,
                                struct cursor *input, bool of_folders)
{
    uint64_t field_count = cursor_unsigned(input, 1);
    struct cursor description = *input;
    for (uint64_t i = 0; i < 2 * field_count; i++)
        cursor_uleb128(input);

    for (uint64_t left = cursor_uleb128(input); left && field_count && !input->failed; left--) {
        struct line_file entry = {0};
        struct cursor fields = description;
        for (uint64_t i = 0; i < field_count; i++) {
            uint64_t meaning = cursor_uleb128(&fields);
            struct field field = read_field(header, input, cursor_uleb128(&fields));
            if (meaning == DW_LNCT_path)
                entry.name = field.text;
            else if (meaning == DW_LNCT_directory_index)
                entry.folder = field.number;
        }
        if (of_folders)
            VEC_PUSH(table->folders, entry.name);
        else
            VEC_PUSH(table->files, entry);
    }
}

/* Before DWARF 5, both lists count from 1 and end with an empty name. */
static void read_plain_lists(struct line_table *table, struct cursor *input)
{
    VEC_PUSH(table->folders, table->unit_folder);
    for (const char *name; *(name = cursor_string(input));)
        VEC_PUSH(table->folders, name);
    VEC_PUSH(table->files, (struct line_file){0});
    for (const char *name; *(name = cursor_string(input));) {
        VEC_PUSH(table->files, (struct line_file){.name = name, .folder = cursor_uleb128(input)});
        cursor_uleb128(input); /* time */
        cursor_uleb128(input); /* size */
    }
}

/* Narrows `input` to the line program. */
static bool read_header(struct line_table *table, struct line_header *header, struct cursor *input)
{
    uint64_t length = cursor_unsigned(input, 4);
    header->offset_size = length == UINT32_MAX ? 8 : 4;
    *input = cursor_take(input, length == UINT32_MAX ? cursor_unsigned(input, 8) : length);
    uint64_t version = cursor_unsigned(input, 2);
    if (version < 2 || version > 5)
        return false;
    if (version == 5)
        cursor_take(input, 2); /* sizes of an address and a segment selector */

    struct cursor fields = cursor_take(input, cursor_unsigned(input, header->offset_size));
    header->instruction_size = (uint8_t)cursor_unsigned(&fields, 1);
    cursor_take(&fields, version >= 4 ? 2 : 1); /* operations per instruction, default_is_stmt */
    header->line_base = (int8_t)cursor_unsigned(&fields, 1);
    header->line_range = (uint8_t)cursor_unsigned(&fields, 1);
    header->opcode_base = (uint8_t)cursor_unsigned(&fields, 1);
    header->operand_counts = cursor_take(&fields, (uint64_t)header->opcode_base - 1).at;
    if (version == 5) {
        read_described_list(table, header, &fields, true);
        read_described_list(table, header, &fields, false);
    } else {
        read_plain_lists(table, &fields);
    }
    return !fields.failed && header->line_range;
}

static size_t sequence_start(const struct line_table *table, size_t sequence)
{
    return sequence ? table->sequence_ends.items[sequence - 1] : 0;
}

/* Keeps only what a look-up can tell apart: the last row at an address, where it is news. */
static void add_row(struct line_table *table, struct line_row row)
{
    if (table->rows.count > sequence_start(table, table->sequence_ends.count)) {
        struct line_row *last = &table->rows.items[table->rows.count - 1];
        if (last->address == row.address)
            *last = row;
        if (last->file == row.file && last->line == row.line)
            return;
    }
    VEC_PUSH(table->rows, row);
}

static void end_sequence(struct line_table *table, uint64_t end, uint64_t code_start)
{
    size_t first = sequence_start(table, table->sequence_ends.count);
    if (first < table->rows.count && table->rows.items[first].address >= code_start)
        range_index_add(&table->sequences, table->rows.items[first].address, end,
                        (uint32_t)VEC_PUSH(table->sequence_ends, table->rows.count));
    else
        table->rows.count = first;
}

static void run_program(struct line_table *table, const struct line_header *header,
                        struct cursor input)
{
    const struct line_row initial = {.file = 1, .line = 1};
    const uint64_t step = header->instruction_size;
    struct line_row row = initial;
    while (input.at < input.end) {
        unsigned opcode = *input.at++;
        if (opcode >= header->opcode_base) {
            opcode -= header->opcode_base;
            row.address += step * (opcode / header->line_range);
            row.line += (uint32_t)header->line_base + opcode % header->line_range;
            add_row(table, row);
            continue;
        }
        switch (opcode) {
        case 0: {
            struct cursor operands = cursor_take(&input, cursor_uleb128(&input));
            uint64_t extended = cursor_unsigned(&operands, 1);
            if (extended == DW_LNE_set_address) {
                row.address = cursor_unsigned(&operands, (size_t)(operands.end - operands.at));
            } else if (extended == DW_LNE_end_sequence) {
                end_sequence(table, row.address, header->image->code_start);
                row = initial;
            }
            break;
        }
        case DW_LNS_copy:
            add_row(table, row);
            break;
        case DW_LNS_advance_pc:
            row.address += step * cursor_uleb128(&input);
            break;
        case DW_LNS_advance_line:
            row.line += (uint32_t)cursor_leb128(&input, true);
            break;
        case DW_LNS_set_file:
            row.file = (uint32_t)cursor_uleb128(&input);
            break;
        case DW_LNS_const_add_pc:
            row.address += step * ((255u - header->opcode_base) / header->line_range);
            break;
        case DW_LNS_fixed_advance_pc:
            row.address += cursor_unsigned(&input, 2);
            break;
        default:
            for (unsigned left = header->operand_counts[opcode - 1]; left; left--)
                cursor_uleb128(&input);
        }
    }
}

void line_table_read(struct line_table *table, const struct elf_image *image, uint64_t offset,
                     const char *unit_folder)
{
    struct bytes section = elf_image_section(image, SECTION_LINE);
    if (offset >= section.size)
        return;
    table->unit_folder = unit_folder;
    struct cursor input = {.at = section.data + offset, .end = section.data + section.size};
    struct line_header header = {.image = image};
    if (read_header(table, &header, &input))
        run_program(table, &header, input);
    range_index_sort(&table->sequences);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct range *sequence = range_index_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    size_t low = sequence_start(table, sequence->value);
    size_t high = table->sequence_ends.items[sequence->value];
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (table->rows.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    return &table->rows.items[low];
}

/* Frees `path`. ".." stays, because a folder may be a symbolic link. */
static char *prepend_folder(const char *folder, char *path)
{
    if (*path == '/' || !folder || !*folder)
        return path;
    const char *rest = path;
    while (rest[0] == '.' && rest[1] == '/')
        rest += 2;
    char *joined = xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", rest);
    free(path);
    return joined;
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
    struct line_file *entry = file < table->files.count ? &table->files.items[file] : NULL;
    if (!entry || !entry->name || entry->folder >= table->folders.count)
        return "";
    if (!entry->path) {
        entry->path = prepend_folder(table->folders.items[entry->folder], xstrdup(entry->name));
        /* Folder 0 is the unit's own, which prefix maps leave relative: do not add it twice. */
        if (entry->folder || (table->unit_folder && *table->unit_folder == '/'))
            entry->path = prepend_folder(table->unit_folder, entry->path);
    }
    return entry->path;
}

void line_table_free(struct line_table *table)
{
    VEC_EACH (file, table->files)
        free(file->path);
    VEC_FREE(table->files);
    VEC_FREE(table->folders);
    VEC_FREE(table->rows);
    VEC_FREE(table->sequence_ends);
    range_index_free(&table->sequences);
}
