/* The DWARF of one file: finds the unit of an address, and reads each unit when first needed. */
#pragma once

#include "symbol/dwarf/dwarf_unit.h"

/* With the files into which dwz and the compiler have moved parts of it. */
struct dwarf_file {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_image *shared_image;
    struct split_units split;
};

/* False, and zeroed, if the image has no usable DWARF. `program` is the file that has the code, or
 * NULL. Both must outlive it. */
bool dwarf_file_open(struct dwarf_file *file, struct elf_image *image,
                     const struct elf_image *program);

/* Whether the dwz file has been overwritten. */
bool dwarf_file_changed(const struct dwarf_file *file);

void dwarf_file_close(struct dwarf_file *file);

struct dwarf_index;

/* NULL if the image has no usable DWARF. All arguments must outlive the index. */
struct dwarf_index *dwarf_index_new(struct elf_image *image, const struct elf_image *program,
                                    struct symbol_table *symbols);

/* As dwarf_unit_resolve. Appends nothing if no unit covers the address. */
void dwarf_index_resolve(struct dwarf_index *index, uint64_t address,
                         const struct function_name *symbol, struct frame_list *list);

/* Whether the last look-up used a .dwo or dwz file that has been overwritten. */
bool dwarf_index_changed(const struct dwarf_index *index);

/* Whether a dwz file or a split unit was needed and not found. */
bool dwarf_index_lacks_parts(const struct dwarf_index *index);

void dwarf_index_free(struct dwarf_index *index);
