/* Runs a variant under `cairn record`. */
#pragma once

#include "compare/variant.h"

enum recording_kind {
    RECORDING_TIME, /* CPU and wall time, with as little disturbance as can be */
    RECORDING_HEAP, /* with timers, which tell anyone what called the kernel */
};

/* Fails only as run_command does. Otherwise either `profile` holds what was written to `path`, or
 * `failure` is set to lines that say how the run ended; the caller frees whichever it is. */
bool recording_make(const struct variant *variant, enum recording_kind kind, int input,
                    const char *path, struct profile *profile, char **failure, struct error *error);
