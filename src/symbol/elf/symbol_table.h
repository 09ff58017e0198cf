/* The functions of one ELF symbol table, by address. */
#pragma once

#include "symbol/elf/elf_image.h"
#include "symbol/names/demangle.h"

struct symbol_table;

/* Indexes the image's .symtab, or else its .dynsym and MiniDebugInfo. Stubs are named from
 * `program`, the file that has the code, unless that is NULL. Both must outlive the table. */
struct symbol_table *symbol_table_new(const struct elf_image *image,
                                      const struct elf_image *program);

/* NULL outside the extent of every function. The name lasts until the next call. */
const struct function_name *symbol_table_find(struct symbol_table *table, uint64_t address);

/* Of the function's symbol. False, and they stay as they are, if none has the address. */
bool symbol_table_find_bounds(const struct symbol_table *table, uint64_t address, uint64_t *start,
                              uint64_t *end);

/* The public alias of an internal C name (`strdup` for `__strdup`), or NULL. May have a @version.
 */
const char *symbol_table_public_alias(struct symbol_table *table, const char *name);

void symbol_table_free(struct symbol_table *table);
