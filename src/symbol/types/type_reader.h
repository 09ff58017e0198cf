/* DWARF entries → types. Each is read once, when it is first needed. */
#pragma once

#include "symbol/types/catalog.h"
#include "symbol/types/type.h"

/* For one file. */
struct type_reader {
    struct type_store *store;
    struct catalog catalog;
    struct dwarf_names names;
    struct map types; /* address of an entry → its type */
};

/* The type that an entry describes. */
struct type *type_read(struct type_reader *reader, Dwarf_Die die);

/* The type that an entry has, as a variable does. NULL for void. */
struct type *type_read_of(struct type_reader *reader, Dwarf_Die die);

/* The same type's name as it was written there, perhaps a typedef's. */
const char *type_name_of(struct type_reader *reader, Dwarf_Die die);

/* By its qualified name, in this file or else in another of the store's. NULL if none has it. */
struct type *type_read_named(struct type_reader *reader, const char *name);

/* Moves on to the type that an entry has, past typedefs and qualifiers. False for void. */
bool die_enter_type(Dwarf_Die *die);

/* Moves on from a declaration to the definition, and to its file's reader. False if there is none.
 */
bool die_enter_definition(struct type_reader **reader, Dwarf_Die *die);

/* False for a member that has no fixed place, such as a virtual base. */
bool die_member_offset(Dwarf_Die *member, uint64_t *offset);

/* Whether it is a base, or a data member that is not static. */
bool die_is_member(Dwarf_Die *die);

bool die_is_rust(Dwarf_Die *die);

/* A pointer whose target `read` will make from the entry. */
struct type *type_new_pointer(struct type_reader *reader, const char *name, Dwarf_Die die,
                              struct type *(*read)(struct type_reader *, Dwarf_Die, const void *),
                              const void *context);
