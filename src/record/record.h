/* Runs a program, or watches what is running, and writes its profile. */
#pragma once

#include "base/error.h"
#include "record/options.h"

struct recording {
    char *path;
    char *description; /* by the options' function, or NULL */
    int status; /* the program's, as a shell gives it, or 0 without one; 126 or 127 if it could not
                   run; else 125 */
};

/* Takes over the process: its signals stay blocked, and its descriptors but stderr are closed. On
 * success the caller frees the path and the description. With `in_place`, success returns in a new
 * process. */
bool record_run(const struct record_options *options, struct recording *recording,
                struct error *error);
