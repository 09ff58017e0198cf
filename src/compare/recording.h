/* Runs a variant under `cairn record`, and judges its allocator by the result. */
#pragma once

#include "compare/run.h"
#include "query/compare/variant.h"

enum recording_kind {
    RECORDING_TIME,  /* CPU and wall time, with as little disturbance as can be */
    RECORDING_HEAP,  /* with timers, which tell anyone what called the kernel */
    RECORDING_CALLS, /* of the functions that the variant's `counted` matches */
};

/* Fails only as run_command does. Otherwise either `profile` holds what was written to `path`, or
 * `failure` is set to lines that say how the run ended; the caller frees whichever it is. */
bool recording_make(const struct variant *variant, enum recording_kind kind, int input,
                    const char *path, struct profile *profile, char **failure, struct error *error);

/* Fills in variant.heap. If the variant names an allocator, rejects it unless that served nearly
 * all of the work; lesser exceptions go to the notes. */
void heap_check(struct variant *variant, const struct profile *profile, struct notes *notes);
