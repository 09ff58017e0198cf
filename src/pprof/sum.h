/* The profiles of a command line as one: added up, less the base. */
#pragma once

#include "pprof/options.h"
#include "query/notes.h"

/* The profile has one column and one row for each stack. Its values may be negative, so it is for
 * queries only and cannot be saved. */
struct sum {
    struct profile profile;
    struct notes notes; /* of all the inputs */
    bool has_negative;
};

/* Free the sum even after a failure. */
bool sum_load(struct sum *sum, const struct pprof_options *options, struct error *error);
void sum_free(struct sum *sum);
