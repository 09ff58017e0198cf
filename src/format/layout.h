/* An address space for formats that want run-time addresses. A profile holds those of each ELF
 * file, and may cover many processes. So each stretch of code gets 4 GiB to itself, where the low
 * 32 bits of an address are those in the file. The high bits follow from the file's name and build
 * alone, since servers match the stacks of two profiles by address. */
#pragma once

#include "query/aggregate/samples.h"

struct layout_mapping {
    uint64_t start, limit, file_offset;
    const char *path; /* or a label in brackets, for what has no file */
    const char *build_id;
    bool is_file;
    bool file_differs;    /* it is gone or another build, and file_offset is a guess */
    bool lacks_addresses; /* of some locations, as in imports of text formats */
    size_t location_count;
};

struct layout {
    const struct profile *profile;
    VEC(struct layout_mapping) mappings;
    uint32_t program;      /* the mapping of the executable that the stacks know best, or 0 */
    uint32_t *of_location; /* its mapping; one more entry serves the empty stack */
};

/* Covers the stacks of the samples. It reads the program headers of their modules. */
struct layout layout_build(const struct profile *profile, sample_list samples);
void layout_free(struct layout *layout);

uint32_t layout_mapping_of(const struct layout *layout, uint32_t stack);

/* Of the stack's innermost location, within its instruction. */
uint64_t layout_address_of(const struct layout *layout, uint32_t stack);
