/* Names the addresses of a process that is gone, through the files that it had mapped. */
#pragma once

#include "format/import/builder.h"

struct mapped_file;

struct mapping {
    uint64_t start, end, offset;
    const char *path, *build_id; /* either may be "" */
    struct mapped_file *file;    /* set by the address space */
};

struct address_space {
    struct builder *builder;
    const char *binary; /* stands in for the program's own file; or NULL */
    VEC(struct mapping) mappings;
    VEC(struct mapped_file *) files;
    struct map files_by_name, locations;
    size_t unmapped; /* addresses outside every mapping */
};

/* Add the mappings of code, the program's first; then seal; then ask. */
void address_space_map(struct address_space *space, struct mapping mapping);

/* Fails if the binary cannot be read. Without mappings, the binary is at its own addresses. */
bool address_space_seal(struct address_space *space, struct error *error);

/* Evidence on whether a file is the build that ran. Give all of it before the first look-up. */
void address_space_check_return(struct address_space *space, uint64_t return_address);

/* The location of an address within an instruction. */
uint32_t address_space_locate(struct address_space *space, uint64_t address);

/* Warns of the files that were needed and gave no names, and frees the space. */
void address_space_end(struct address_space *space);
