/* With -gsplit-dwarf, a file has only the skeleton of each unit. This finds the rest: in the .dwo
 * file where the compiler wrote it, in a .dwp package, or in a .dwo file that has moved. */
#pragma once

#include "symbol/dwarf/small_elf.h"

/* Start with the first two members set. Both must outlive it. */
struct split_units {
    const struct elf_image *image;   /* that has the skeletons */
    const struct elf_image *program; /* that has the code; or NULL */
    bool has_missed_any;

    bool has_opened_packages;
    VEC(struct elf_image *) packages;
    VEC(struct stand_in) stand_ins;
};

/* Moves on from a skeleton to its whole unit, which lasts as long as `units`. Any other unit stays.
 * If the unit is read from a .dwo file from now on, returns that file's path, for the caller to
 * free, and fills in its status. */
char *split_units_enter(struct split_units *units, Dwarf_Die *root, struct stat *status);

void split_units_free(struct split_units *units);
