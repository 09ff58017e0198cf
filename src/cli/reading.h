/* What the commands that read a profile share. */
#pragma once

#include "cli/arguments.h"
#include "query/query.h"

/* It holds pointers into itself, so it is not copied. */
struct reading {
    struct profile profile;
    struct query query;
};

/* Reads FILE, or the newest profile in the current folder, and applies the shared options. Returns
 * an exit status; close the reading only after STATUS_OK. */
int reading_open(struct reading *reading, const struct arguments *arguments, bool keep_wrappers,
                 struct error *error);
void reading_close(struct reading *reading);
