/* Names the addresses of a process that is gone, through the files that it had mapped. */
#pragma once

#include "format/import/common/builder.h"

struct mapped_file;

struct mapping {
    uint64_t start, end, offset;
    const char *path, *build_id; /* either may be "" */
    struct mapped_file *file;    /* set by the resolver */
};

struct resolver {
    struct builder *builder;
    const char *binary; /* stands in for the program's own file; or NULL */
    VEC(struct mapping) mappings;
    VEC(struct mapped_file *) files;
    struct map files_by_name, locations;
    size_t unmapped; /* addresses outside every mapping */
};

/* Add the mappings of code, the program's first; then seal; then ask. */
void resolver_map(struct resolver *resolver, struct mapping mapping);

/* Fails if the binary cannot be read. Without mappings, the binary is at its own addresses. */
bool resolver_seal(struct resolver *resolver, struct error *error);

/* Evidence on whether a file is the build that ran. Give all of it before the first look-up. */
void resolver_check_return(struct resolver *resolver, uint64_t return_address);

/* The location of an address within an instruction. */
uint32_t resolver_locate(struct resolver *resolver, uint64_t address);

/* Adds notes on the files that were needed and gave no names, and frees the resolver. */
void resolver_end(struct resolver *resolver);
