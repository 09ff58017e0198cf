/* Runs a program, or watches what is running, and writes its profile. */
#pragma once

#include "base/error.h"
#include "record/session/options.h"

struct record_result {
    char *path;        /* where the profile is; NULL if it could not be saved anywhere */
    char *description; /* by the options' function, or NULL */
    int status; /* the program's, as a shell gives it, or 0 without one; 126 or 127 if it could not
                   run; else 125 */
    int signal; /* that the command must die of instead, as the program did; or 0 */
};

/* Takes over the process: its signals stay blocked, and its descriptors but stderr are closed. The
 * caller frees the path and the description, which a failure to save may leave too. With a
 * command it returns in a new process, and this one becomes the front or the program. */
bool record_run(const struct record_options *options, struct record_result *result,
                struct error *error);
