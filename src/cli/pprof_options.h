/* The limits on a pprof file, for export and for record --listen. */
#pragma once

#include "cli/arguments.h"
#include "format/pprof.h"

extern const struct option_spec option_max_samples, option_max_bytes;

bool read_pprof_limits(const struct arguments *arguments, struct pprof_limits *limits,
                       struct error *error);
