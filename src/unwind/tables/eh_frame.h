/* Finds a function's entry in .eh_frame through the sorted index in .eh_frame_hdr.
 * Like everything in this folder it takes no lock, allocates nothing and is signal-safe. */
#pragma once

#include "unwind/tables/go_table.h"

struct eh_index_entry {
    int32_t start, fde;
};

/* For a large .eh_frame that stays in its file. */
struct eh_entry_reader {
    /* The CIE or FDE that starts so far from the tables' `address`, or nothing. It lasts until the
     * next of its kind is read. */
    struct cursor (*read)(struct eh_entry_reader *reader, uint64_t distance, bool is_cie);
};

/* A module's bytes as they lie in memory, which hold both sections. */
struct unwind_tables {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;       /* of bytes[0], in the program */
    uint64_t index_address; /* of .eh_frame_hdr; 0 if there is none */
    /* Stands in for the linker's index. Its addresses count from `address`. */
    struct eh_index_entry *own_index;
    size_t own_index_count;
    struct go_table go;
    struct eh_entry_reader *reader; /* if not NULL, `bytes` has only the linker's index */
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

/* False if no entry covers the address, or the tables are damaged. Where they have a reader, the
 * function's programs last only until the next call. */
bool eh_frame_find(const struct unwind_tables *tables, uint64_t address,
                   struct unwind_function *function);

/* Whether the linker made an index. */
bool eh_frame_has_index(const struct unwind_tables *tables);

/* Where .eh_frame starts in tables whose bytes hold other data too, or 0. It is known by a first
 * function in [code_start, code_end). */
uint64_t eh_frame_locate(const struct unwind_tables *tables, uint64_t from, uint64_t to,
                         uint64_t code_start, uint64_t code_end);

/* Counts the functions of the .eh_frame at `section`. Makes an `own_index` if there is room. */
size_t eh_frame_make_index(const struct unwind_tables *tables, uint64_t section,
                           struct eh_index_entry *entries, size_t capacity);

/* The address of the entry after the one at `entry`, or 0 at the end. Sets `start` to where the
 * entry's function starts, or to 0 if it describes none. */
uint64_t eh_frame_next(const struct unwind_tables *tables, uint64_t entry, uint64_t *start);
