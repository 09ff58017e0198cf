/* One compilation unit: its functions, what was inlined into them, and its lines. Each function is
 * indexed when an address first falls in it. */
#pragma once

#include "symbol/dwarf/dwarf_names.h"
#include "symbol/dwarf/split_units.h"
#include "symbol/elf/range_index.h"
#include "symbol/names/frame.h"

struct dwarf_unit;

struct frame_list {
    VEC(struct symbol_frame) frames; /* innermost first */
};

struct dwarf_unit *dwarf_unit_new(struct split_units *split, Dwarf_Die *die);

/* Appends a frame for each inlined call at the address, then one for the function that holds them.
 * `symbol` is that function's name in the symbol table, or NULL. Appends nothing if neither the
 * table nor the unit names it. */
void dwarf_unit_resolve(struct dwarf_unit *unit, struct dwarf_names *names, uint64_t address,
                        const struct function_name *symbol, struct frame_list *list);

/* Whether the unit's .dwo file was overwritten since it was opened. */
bool dwarf_unit_changed(const struct dwarf_unit *unit);

void dwarf_unit_free(struct dwarf_unit *unit);

/* Adds the code of an entry, except what the linker discarded. Returns whether there was any. */
bool add_die_ranges(struct range_index *index, const struct elf_image *image, Dwarf_Die *die,
                    size_t value);
