/* Finds a function's entry in .eh_frame through the sorted index in .eh_frame_hdr.
 * Like everything in this folder it takes no lock, allocates nothing and is signal-safe. */
#pragma once

#include "unwind/cursor.h"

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
    bool is_signal_frame;
    struct cursor common_program; /* call frame instructions of the CIE */
    struct cursor program;        /* and of the FDE */
};

/* False if no entry covers the address, or the tables are damaged. */
bool eh_frame_find(const struct unwind_tables *tables, uint64_t address,
                   struct unwind_function *function);
