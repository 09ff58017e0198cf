/* The layout is that of pcHeader, functab and _func in Go's runtime package. */
#include "unwind/tables/go_table.h"

#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u

enum {
    NOTE_BUILD_ID = 4,
    MAX_NAMES_OFFSET = 256, /* they follow the header */
    FUNCTION_NAME = 4,
    FUNCTION_SIZES = 16,
    FUNCTION_FLAGS_1_18 = 37,
    FUNCTION_FLAGS_1_20 = 41,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
};

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, unused;
    uint64_t names, units, files, values, functions; /* from the header */
};

bool go_is_in_notes(struct cursor notes)
{
    while (notes.at < notes.end && !notes.failed) {
        uint64_t name_size = cursor_unsigned(&notes, 4), size = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        const uint8_t *name = cursor_skip(&notes, (name_size + 3) & ~3ul);
        if (name && type == NOTE_BUILD_ID && name_size >= sizeof "Go" &&
            memcmp(name, "Go", sizeof "Go") == 0)
            return true;
        cursor_skip(&notes, (size + 3) & ~3ul);
    }
    return false;
}

static bool is_before(struct go_slice bytes, uint64_t next)
{
    return bytes.length && bytes.length == bytes.capacity && bytes.start < next &&
           bytes.length <= next - bytes.start;
}

static bool is_module(const struct go_module *module, uint64_t start, uint64_t end)
{
    uint64_t functions = module->functions.start;
    return module->table >= start && module->names.start >= module->table + sizeof(struct header) &&
           module->names.start - module->table <= MAX_NAMES_OFFSET &&
           is_before(module->names, module->units.start) &&
           module->units.start < module->files.start &&
           is_before(module->files, module->values.start) && is_before(module->values, functions) &&
           functions > module->table && functions < end &&
           module->functions.length <= end - functions && module->index.start == functions &&
           module->text >= start && module->text <= module->lowest_pc &&
           module->lowest_pc < module->highest_pc && module->highest_pc <= end;
}

const struct go_module *go_module_find(const uint64_t *words, size_t count, uint64_t start,
                                       uint64_t end)
{
    for (size_t i = 0; i + sizeof(struct go_module) / sizeof *words <= count; i++)
        if (is_module((const struct go_module *)&words[i], start, end))
            return (const struct go_module *)&words[i];
    return NULL;
}

static struct cursor table_from(const struct go_table *table, uint64_t offset)
{
    struct cursor cursor = {table->bytes, table->bytes + table->size, false};
    cursor_skip(&cursor, offset);
    return cursor;
}

/* 0 beyond the table. */
static uint64_t number_at(const struct go_table *table, uint64_t offset, size_t size)
{
    struct cursor cursor = table_from(table, offset);
    return cursor_unsigned(&cursor, size);
}

/* The offset of the function's description, or 0. The index ends with the end of the last one. */
static uint64_t find_function(const struct go_table *table, const struct header *header,
                              uint64_t text_offset)
{
    uint64_t low = 0, high = header->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (number_at(table, header->functions + 8 * middle, 4) <= text_offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > header->function_count)
        return 0;
    return header->functions + number_at(table, header->functions + 8 * low - 4, 4);
}

/* The sizes are pairs of a change, in zigzag form, and the number of instructions that it is for.
 */
static bool find_size(struct cursor sizes, uint8_t instruction_size, uint64_t distance,
                      int32_t *size)
{
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; end <= distance;) {
        uint32_t change = (uint32_t)cursor_uleb128(&sizes);
        if (sizes.failed || (!change && end))
            return false;
        value += change >> 1 ^ -(change & 1);
        end += cursor_uleb128(&sizes) * instruction_size;
    }
    *size = (int32_t)value;
    return !sizes.failed && *size >= 0;
}

static bool is_named(struct cursor name, const char *wanted)
{
    while (cursor_byte(&name) == (uint8_t)*wanted)
        if (!*wanted++)
            return true;
    return false;
}

static enum go_frame_kind kind_of(uint64_t flags, struct cursor name)
{
    if (flags & FLAG_TOP_FRAME)
        return GO_FRAME_ROOT;
    /* A callback from C makes a frame on the goroutine's stack that can be walked like any. */
    if (!(flags & FLAG_WRITES_SP) || is_named(name, "runtime.cgocallback"))
        return GO_FRAME_ORDINARY;
    /* These never return, and the goroutine that called them may be running elsewhere by now. */
    if (is_named(name, "runtime.mcall") || is_named(name, "runtime.morestack"))
        return GO_FRAME_ROOT;
    return GO_FRAME_SWITCH;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
    struct header header;
    uint64_t text_offset = address - table->text;
    if (table->size < sizeof header || text_offset > UINT32_MAX)
        return false;
    memcpy(&header, table->bytes, sizeof header);
    if (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20)
        return false;
    uint64_t function = find_function(table, &header, text_offset);
    uint64_t sizes = function ? number_at(table, function + FUNCTION_SIZES, 4) : 0;
    if (!sizes)
        return false;

    uint64_t flags = header.magic == MAGIC_1_18 ? FUNCTION_FLAGS_1_18 : FUNCTION_FLAGS_1_20;
    uint64_t name = header.names + number_at(table, function + FUNCTION_NAME, 4);
    frame->kind = kind_of(number_at(table, function + flags, 1), table_from(table, name));
    return find_size(table_from(table, header.values + sizes), header.instruction_size,
                     text_offset - number_at(table, function, 4), &frame->size);
}
