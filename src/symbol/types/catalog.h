/* What one pass over all of a file's DWARF finds: where each type is defined, and which entries
 * describe variables with a fixed place, and functions. */
#pragma once

#include "symbol/dwarf/dwarf_index.h"

struct catalog {
    VEC(Dwarf_Die) types, variables, functions;
    struct map types_by_name;           /* hash of the qualified name → 1 + the index */
    struct range_index function_ranges; /* the values index `functions` */
};

void catalog_read(struct catalog *catalog, struct dwarf_file *file);

/* By the name with all its scopes. NULL if the file does not define it. */
Dwarf_Die *catalog_find_type(const struct catalog *catalog, const char *name);

/* NULL if no function covers the address. */
Dwarf_Die *catalog_find_function(const struct catalog *catalog, uint64_t address);

/* Whether a variable is static or thread-local. */
bool die_has_fixed_place(Dwarf_Die *variable);

void catalog_free(struct catalog *catalog);
