/* Finds a function's entry in .eh_frame through the sorted index in .eh_frame_hdr.
 * Like everything in this folder it takes no lock, allocates nothing and is signal-safe. */
#pragma once

#include "base/cursor.h"

/* A module's bytes as they lie in memory, which hold both sections. */
struct unwind_tables {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;       /* of bytes[0], in the program */
    uint64_t index_address; /* of .eh_frame_hdr; 0 if there is none */
};

struct unwind_function {
    uint64_t start, end;
    uint64_t code_scale;
    int64_t data_scale;
    uint8_t return_register;
    bool is_signal_frame;
    struct cursor common_program; /* call frame instructions of the CIE */
    struct cursor program;        /* and of the FDE */
};

/* False if no entry covers the address, or the tables are damaged. */
bool eh_frame_find(const struct unwind_tables *tables, uint64_t address,
                   struct unwind_function *function);

/* For making an index where the linker made none. Addresses in it are relative to its header. */
struct eh_index_header {
    uint8_t version, section_encoding, count_encoding, entry_encoding;
    int32_t section;
    uint32_t count;
};

#define EH_INDEX_HEADER(count) ((struct eh_index_header){1, 0x1b, 0x03, 0x3b, 0, count})

struct eh_index_entry {
    int32_t start, fde;
};

/* The address of the entry after the one at `entry`, or 0 at the end. Sets `start` to where the
 * entry's function starts, or to 0 if it describes none. */
uint64_t eh_frame_next(const struct unwind_tables *tables, uint64_t entry, uint64_t *start);
