/* The types of the standard libraries that only wrap a value or a pointer: smart pointers, cells,
 * locks and optional values. Their inner names are hidden. Names here have all their scopes. */
#pragma once

#include "symbol/types/type_reader.h"

bool wrapper_hides_members(const char *name, bool is_rust);

enum ownership wrapper_ownership(const char *name);

/* Gives the record its members, and returns true, where DWARF shows only bytes or a bare union. */
bool wrapper_read(struct type_reader *reader, struct type *record, Dwarf_Die *die,
                  const char *name);

/* Adds what its name tells to a record that has its members. */
void wrapper_complete(struct type *record, Dwarf_Die *die, const char *name);
