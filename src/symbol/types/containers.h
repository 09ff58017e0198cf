/* The containers of libstdc++, libc++ and Rust's standard library. Their DWARF points to bytes or
 * to the base of a node, so each gets types that are made here: a header with the pointers that own
 * its storage, and storage with the elements and just enough links to reach all of it. */
#pragma once

#include "symbol/types/type_reader.h"

/* NULL unless the entry is a container of a known form. It may be a mere declaration. */
struct type *container_read(struct type_reader *reader, Dwarf_Die *die, const char *qualified_name,
                            const char *name);
