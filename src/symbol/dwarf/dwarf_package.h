/* A .dwp file, into which the .dwo files of a program have been packed (DWARF 5, section 7.3.5). */
#pragma once

#include "symbol/dwarf/small_elf.h"

/* The .dwo file of the unit with this id, for the caller to free. Empty if the package lacks it, or
 * is damaged. The package's sections must not be compressed any more. */
byte_buffer dwarf_package_unpack(const struct elf_image *package, uint64_t unit_id);
