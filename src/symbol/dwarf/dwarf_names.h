/* The names of functions in DWARF, each worked out once. */
#pragma once

#include "base/map.h"
#include "symbol/elf/symbol_table.h"

/* Deeper nesting than this, of entries or of references between them, is taken for damage. */
enum { MAX_DIE_DEPTH = 512 };

struct dwarf_names {
    struct symbol_table *symbols; /* for public aliases; the rest starts zeroed */
    struct map names;             /* address of an entry → struct function_name */
    struct map children;          /* address of an entry → its children */
};

/* Names a subprogram or an inlined subroutine. NULL if it has no name. */
const struct function_name *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function);

/* An entry's name within its namespaces, classes and functions, for the caller to free. */
char *dwarf_names_qualify(struct dwarf_names *names, Dwarf_Die die, const char *plain_name);

void dwarf_names_free(struct dwarf_names *names);
