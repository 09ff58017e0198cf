#include "unwind/tables/eh_frame.h"

/* Pointer encodings (Linux Standard Base, "DWARF Extensions"): a format plus a base. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB128 = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB128 = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_INDEX = 0x30,
    POINTER_BASE = 0x70,
};

static struct cursor cursor_at(const struct unwind_tables *tables, uint64_t address)
{
    struct cursor cursor = {tables->bytes, tables->bytes + tables->size, false};
    cursor_skip(&cursor, address - tables->address);
    return cursor;
}

/* A CIE or an FDE. */
struct entry {
    struct cursor body;
    uint64_t bias; /* from a byte's place here to its address in the program */
};

static uint64_t address_of(const struct entry *entry)
{
    return (uintptr_t)entry->body.at + entry->bias;
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT) {
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_unsigned(cursor, 8);
    case POINTER_U32:
        return cursor_unsigned(cursor, 4);
    case POINTER_U16:
        return cursor_unsigned(cursor, 2);
    case POINTER_S32:
        return (uint64_t)cursor_signed(cursor, 4);
    case POINTER_S16:
        return (uint64_t)cursor_signed(cursor, 2);
    case POINTER_ULEB128:
        return cursor_uleb128(cursor);
    case POINTER_SLEB128:
        return (uint64_t)cursor_sleb128(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

static uint64_t read_pointer(struct entry *entry, uint8_t encoding)
{
    struct cursor *cursor = &entry->body;
    uint64_t here = address_of(entry), value = read_number(cursor, encoding);
    if ((encoding & POINTER_BASE) == POINTER_FROM_HERE)
        return here + value;
    cursor->failed |= (encoding & POINTER_BASE) != 0;
    return value;
}

struct index {
    const uint8_t *entries; /* NULL if there is none */
    size_t count;
    uint64_t base;
};

static struct index read_index(const struct unwind_tables *tables)
{
    if (tables->own_index || !tables->index_address)
        return (struct index){(const uint8_t *)tables->own_index, tables->own_index_count,
                              tables->address};
    struct cursor cursor = cursor_at(tables, tables->index_address);
    uint8_t version = cursor_byte(&cursor), section_encoding = cursor_byte(&cursor);
    uint8_t count_encoding = cursor_byte(&cursor), entry_encoding = cursor_byte(&cursor);
    read_number(&cursor, section_encoding);
    uint64_t count = read_number(&cursor, count_encoding);
    const uint8_t *entries =
        count <= UINT32_MAX ? cursor_skip(&cursor, count * sizeof(struct eh_index_entry)) : NULL;
    if (!entries || cursor.failed || version != 1 ||
        entry_encoding != (POINTER_FROM_INDEX | POINTER_S32))
        return (struct index){0};
    return (struct index){entries, count, tables->index_address};
}

bool eh_frame_has_index(const struct unwind_tables *tables)
{
    return read_index(tables).entries;
}

/* The address of the last FDE that starts at or before `address`, or 0. */
static uint64_t search_index(const struct unwind_tables *tables, uint64_t address)
{
    struct index index = read_index(tables);
    int64_t wanted = (int64_t)(address - index.base);
    uint64_t found = 0;
    for (size_t low = 0, high = index.entries ? index.count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        struct eh_index_entry entry;
        memcpy(&entry, index.entries + middle * sizeof entry, sizeof entry);
        if (entry.start <= wanted) {
            found = index.base + (uint64_t)entry.fde;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static struct entry read_entry(const struct unwind_tables *tables, uint64_t address, bool is_cie)
{
    struct cursor cursor =
        tables->reader ? tables->reader->read(tables->reader, address - tables->address, is_cie)
                       : cursor_at(tables, address);
    uint64_t bias = address - (uintptr_t)cursor.at, length = cursor_unsigned(&cursor, 4);
    return (struct entry){
        cursor_take(&cursor, length == UINT32_MAX ? cursor_unsigned(&cursor, 8) : length), bias};
}

struct fde_layout {
    uint8_t pointer_encoding;
    bool has_augmentation;
};

static bool read_augmentation(const uint8_t *letters, struct cursor data,
                              struct unwind_function *function, struct fde_layout *layout)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            layout->pointer_encoding = cursor_byte(&data);
        else if (*letters == 'S')
            function->is_signal_frame = true;
        else if (*letters == 'P')
            read_number(&data, cursor_byte(&data));
        else if (*letters == 'L')
            cursor_byte(&data);
        else if (*letters != 'B' && *letters != 'G') /* AArch64's second key, and tagged stacks */
            break; /* the length says where an unknown letter's data ends */
    }
    return !data.failed;
}

static bool read_cie(struct cursor cie, struct unwind_function *function, struct fde_layout *layout)
{
    uint64_t id = cursor_unsigned(&cie, 4);
    uint8_t version = cursor_byte(&cie);
    const uint8_t *letters = cie.at;
    while (cursor_byte(&cie))
        ;
    function->code_scale = cursor_uleb128(&cie);
    function->data_scale = cursor_sleb128(&cie);
    uint64_t return_register = version == 1 ? cursor_byte(&cie) : cursor_uleb128(&cie);
    if (cie.failed || id != 0 || (version != 1 && version != 3) || return_register > UINT8_MAX)
        return false;
    function->return_register = (uint8_t)return_register;

    layout->has_augmentation = letters[0] == 'z';
    if (layout->has_augmentation) {
        struct cursor data = cursor_take(&cie, cursor_uleb128(&cie));
        if (!read_augmentation(letters + 1, data, function, layout))
            return false;
    } else if (letters[0]) {
        return false;
    }
    function->common_program = cie;
    return true;
}

static bool read_fde(const struct unwind_tables *tables, uint64_t fde_address,
                     struct unwind_function *function)
{
    struct entry fde = read_entry(tables, fde_address, false);
    uint64_t here = address_of(&fde), cie_distance = cursor_unsigned(&fde.body, 4);
    struct fde_layout layout = {POINTER_NATIVE, false};
    *function = (struct unwind_function){0};
    if (!cie_distance ||
        !read_cie(read_entry(tables, here - cie_distance, true).body, function, &layout))
        return false;

    function->start = read_pointer(&fde, layout.pointer_encoding);
    function->end = function->start + read_number(&fde.body, layout.pointer_encoding);
    if (layout.has_augmentation)
        cursor_skip(&fde.body, cursor_uleb128(&fde.body));
    function->program = fde.body;
    return !fde.body.failed;
}

bool eh_frame_find(const struct unwind_tables *tables, uint64_t address,
                   struct unwind_function *function)
{
    uint64_t fde_address = search_index(tables, address);
    return fde_address && read_fde(tables, fde_address, function) && address >= function->start &&
           address < function->end;
}

uint64_t eh_frame_next(const struct unwind_tables *tables, uint64_t entry, uint64_t *start)
{
    struct unwind_function function;
    *start =
        read_fde(tables, entry, &function) && function.end > function.start ? function.start : 0;
    struct entry found = read_entry(tables, entry, false);
    bool is_terminator = found.body.at == found.body.end;
    found.body.at = found.body.end;
    return found.body.failed || is_terminator ? 0 : address_of(&found);
}

uint64_t eh_frame_locate(const struct unwind_tables *tables, uint64_t from, uint64_t to,
                         uint64_t code_start, uint64_t code_end)
{
    for (uint64_t cie = (from + 3) & ~3ul; cie < to; cie += 4) {
        struct cursor cursor = cursor_at(tables, cie + 4);
        if (cursor_unsigned(&cursor, 4) != 0 || cursor_byte(&cursor) > 3 ||
            cursor_byte(&cursor) != 'z')
            continue;
        uint64_t start, fde = eh_frame_next(tables, cie, &start);
        if (fde && fde < to && eh_frame_next(tables, fde, &start) && start >= code_start &&
            start < code_end)
            return cie;
    }
    return 0;
}

/* Shell's sort, which needs no memory. */
static void sort_entries(struct eh_index_entry *entries, size_t count)
{
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < count; i++) {
            struct eh_index_entry entry = entries[i];
            size_t place = i;
            for (; place >= gap && entries[place - gap].start > entry.start; place -= gap)
                entries[place] = entries[place - gap];
            entries[place] = entry;
        }
    }
}

size_t eh_frame_make_index(const struct unwind_tables *tables, uint64_t section,
                           struct eh_index_entry *entries, size_t capacity)
{
    size_t count = 0;
    for (uint64_t entry = section, next, start; (next = eh_frame_next(tables, entry, &start));
         entry = next) {
        if (start && count < capacity)
            entries[count] = (struct eh_index_entry){(int32_t)(start - tables->address),
                                                     (int32_t)(entry - tables->address)};
        count += start != 0;
    }
    if (count <= capacity)
        sort_entries(entries, count);
    return count;
}
