/* pprof's --text and --list, in its columns, on the standard output. */
#pragma once

#include "pprof/options.h"
#include "query/notes.h"

void pprof_print_text(const struct query *query, const struct pprof_options *options);

/* Adds remarks on the source files to the notes. Fails if no function matches. */
bool pprof_print_list(const struct query *query, const struct pprof_options *options,
                      struct notes *notes, struct error *error);
