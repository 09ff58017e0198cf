/* Go's code has no .eh_frame. Its runtime has a table of its own, from version 1.18 on in this
 * form, which gives the size of the frame at every instruction. */
#pragma once

#include "base/cursor.h"

/* Zeroed, it covers nothing. */
struct go_table {
    const uint8_t *bytes;
    size_t size;
    uint64_t text; /* the address that the functions' offsets count from */
};

/* The start of the runtime's `moduledata`, which lies among a module's variables. */
struct go_module {
    uint64_t table;
    struct go_slice {
        uint64_t start, length, capacity;
    } names, units, files, values, functions, index;
    uint64_t buckets, lowest_pc, highest_pc, text;
};

/* Whether a module's notes, as in a PT_NOTE segment, say that it has Go code. */
bool go_is_in_notes(struct cursor notes);

/* Searches a module's variables for the description of a table within [start, end). Or NULL. */
const struct go_module *go_module_find(const uint64_t *words, size_t count, uint64_t start,
                                       uint64_t end);

static inline size_t go_module_table_size(const struct go_module *module)
{
    return module->functions.start + module->functions.length - module->table;
}

enum go_frame_kind {
    GO_FRAME_ORDINARY,
    GO_FRAME_ROOT,   /* of a goroutine, a thread or the scheduler */
    GO_FRAME_SWITCH, /* it may have moved to another stack, so its size tells nothing */
};

struct go_frame {
    enum go_frame_kind kind;
    int32_t size; /* how far it has moved the stack pointer since its first instruction */
};

/* False if the table does not cover the address, or is damaged. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_frame *frame);
