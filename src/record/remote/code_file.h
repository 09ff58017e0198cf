/* The files that sampled processes have mapped, with their unwind tables. A file is read when a
 * sample first needs it, into memory, since it may be overwritten later. */
#pragma once

#include "record/ledger/stacks.h"
#include "unwind/eh_frame.h"

/* An executable mapping. */
struct code_mapping {
    uint64_t start, end, offset;
    const char *path;  /* or a name such as "//anon" or "[vdso]" */
    char build_id[41]; /* hex; "" if the kernel gave the inode instead */
    uint64_t inode;
};

struct code_segment {
    uint64_t offset, size, address;
};

struct code_file {
    char *path, *build_id;
    uint64_t inode;
    bool is_agent, is_loader;

    bool is_loaded;
    uint32_t module; /* in the stacks */
    VEC(struct code_segment) segments;
    struct unwind_tables tables; /* in the file's own address space */
};

struct code_files {
    struct string_table keys; /* a key's id is its file's index plus one */
    VEC(struct code_file *) files;
};

struct code_file *code_files_find(struct code_files *files, const struct code_mapping *mapping);
void code_files_free(struct code_files *files);

/* Reads it, if that has not been tried, as process `pid` sees it at [start, end). */
void code_file_load(struct code_file *file, struct stacks *stacks, pid_t pid, uint64_t start,
                    uint64_t end);

/* From an offset in the file to its own address space. */
uint64_t code_file_address(const struct code_file *file, uint64_t offset);
