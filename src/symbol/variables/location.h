/* DWARF location descriptions (DWARF 5, section 2.6) → the pieces of a variable. */
#pragma once

#include "symbol/variables/variable.h"

#include <elfutils/libdw.h>

/* What a function's locals count from. 0 if it is not known. */
uint64_t location_frame_base(Dwarf_Die *function, const struct machine_state *state);

/* Sets the pieces that can be found, of a variable of `size` bytes. Returns whether its place
 * depends on a thread's storage. */
bool location_find(Dwarf_Die *die, const struct machine_state *state, uint64_t frame_base,
                   uint64_t size, struct variable *variable);
