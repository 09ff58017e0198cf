/* What the parts of a data file share. */
#pragma once

#include "symbol/dwarf/dwarf_index.h"
#include "symbol/types/type_reader.h"
#include "symbol/variables/data_file.h"

enum storage { STORAGE_STATIC, STORAGE_THREAD, STORAGE_COUNT };

struct data_file {
    const char *module;
    struct elf_image *program, *debug; /* `debug` may be NULL */
    uint64_t constants_end, end;       /* of the segments that cannot be written, and of all */
    uint64_t tls_size;

    struct symbol_table *functions; /* NULL until the symbols are read */
    Elf_Data *symbols;
    struct bytes symbol_names;
    struct range_index objects[STORAGE_COUNT]; /* the values are symbol numbers */

    bool is_dwarf_read;
    struct dwarf_file dwarf;
    struct type_reader reader;
    /* Each piece reaches up to the next. The values index the catalog's variables. */
    struct range_index variables[STORAGE_COUNT];
    struct map classes; /* by the vtable's address in the file: a type's id plus 1, or 1 */
};

void data_file_read_symbols(struct data_file *file);

/* Whether it has any. */
bool data_file_read_dwarf(struct data_file *file);

/* The name of the data symbol that covers an address of the file's, or NULL. */
const char *data_file_symbol(struct data_file *file, enum storage storage, uint64_t address,
                             const struct range **extent);

/* The entry of the variable that may cover an address of the file's, or NULL. */
Dwarf_Die *data_file_entry(struct data_file *file, enum storage storage, uint64_t address);

/* Fills in all but the names. False if it has no type or no place. */
bool data_file_describe(struct data_file *file, Dwarf_Die *die, const struct machine_state *state,
                        uint64_t frame_base, struct variable *variable);
