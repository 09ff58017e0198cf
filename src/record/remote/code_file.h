/* The files that profiled processes have mapped, with their unwind tables. A file is read when a
 * sample first needs it, into memory unless it is large, since it may be overwritten later. */
#pragma once

#include "record/code/stacks.h"
#include "unwind/tables/eh_frame.h"

#include <gelf.h>

/* An executable mapping. */
struct code_mapping {
    uint64_t start, end, offset;
    const char *path;  /* or a name such as "//anon" or "[vdso]" */
    char build_id[41]; /* hex; "" if the kernel gave the inode instead */
    uint64_t inode;
};

struct code_segment {
    uint64_t offset, size, address;
    bool is_code, is_writable;
};

/* glibc's functions that all cancellable system calls pass through, in the file's address space. */
struct cancel_code {
    struct code_range {
        uint64_t start, end;
    } functions[3];               /* the one that makes the call comes first */
    uint64_t return_addresses[2]; /* from that one */
    size_t function_count, return_address_count;
};

struct code_file {
    char *path, *build_id;
    uint64_t inode;
    bool is_agent, is_loader;

    bool is_loaded;
    uint32_t module; /* in the stacks */
    VEC(struct code_segment) segments;
    uint64_t memory_end;         /* of the segments, with their zeroed parts */
    struct unwind_tables tables; /* in the file's own address space */
    struct cancel_code cancel;
};

struct code_files {
    struct string_table keys; /* a key's id is its file's index plus one */
    VEC(struct code_file *) files;
};

struct code_file *code_files_find(struct code_files *files, const struct code_mapping *mapping);
void code_files_free(struct code_files *files);

/* Reads it, if that has not been tried, as process `pid` has it mapped at `address`. */
void code_file_load(struct code_file *file, struct stacks *stacks, pid_t pid, uint64_t address);

/* From an offset in the file to its own address space. */
uint64_t code_file_address(const struct code_file *file, uint64_t offset);

/* Gives a file that has its segments its unwind tables, if it has any. */
void unwind_copy(struct code_file *file, Elf *elf, int descriptor);
void unwind_copy_free(struct unwind_tables *tables);

/* For a file that has its tables. Zeroed if it has no such code. */
struct cancel_code cancel_code_find(const struct code_file *file, int descriptor);
bool cancel_code_holds(const struct cancel_code *code, uint64_t address);
