/* `cairn record --gdb`. */
#pragma once

#include "cli/common/arguments.h"

/* Turns this process into gdb, which runs the operands through `cairn record --in-place` with every
 * option but `own`. So each `run` is a recording, and neither gdb nor its shell is part of it.
 * `output` may be NULL. Returns only on failure, with an exit status. */
int gdb_become(const struct arguments *arguments, const struct option_spec *own, const char *output,
               struct error *error);
