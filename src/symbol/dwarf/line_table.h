/* The line table of one compilation unit. A zeroed one is empty.
 *
 * libdw's reader is not used: it sorts the rows of all sequences together, so those of a discarded
 * function, which count up from address 0, land among those of real code. */
#pragma once

#include "symbol/elf/elf_image.h"
#include "symbol/elf/range_index.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_file {
    const char *name;
    uint64_t folder;
    char *path; /* made on first use */
};

struct line_table {
    const char *unit_folder;
    VEC(const char *) folders;
    VEC(struct line_file) files;
    VEC(struct line_row) rows;
    VEC(size_t) sequence_ends;    /* in rows; each sequence starts where the one before ends */
    struct range_index sequences; /* the values index `sequence_ends` */
};

/* Reads the table at `offset` in .debug_line, as far as it is whole. `unit_folder` may be NULL. */
void line_table_read(struct line_table *table, const struct elf_image *image, uint64_t offset,
                     const char *unit_folder);

/* NULL if no row covers the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* "" for an unknown file number. The text lasts as long as the table. */
const char *line_table_path(struct line_table *table, uint64_t file);

void line_table_free(struct line_table *table);
