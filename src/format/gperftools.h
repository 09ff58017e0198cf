/* gperftools' binary CPU profile and text heap profile. They hold addresses and no names, so their
 * readers need the program and its libraries where they were recorded.
 *
 * Both write the query's selection, whichever its metric, and an empty profile if nothing of the
 * kind was recorded. They leave write errors in the stream. */
#pragma once

#include "query/notes.h"

#include <stdio.h>

/* Counts are CPU time in periods of profile.cpu_hz. A query of a memory metric folds wrappers, so
 * make it with METRIC_CPU or with keep_wrappers. */
void gperftools_write_cpu(const struct query *query, FILE *stream);

/* The blocks and bytes that are live, and those that were ever allocated. */
void gperftools_write_heap(const struct query *query, FILE *stream);

/* Adds a note for each part of the query's stacks that readers will not be able to name. */
void gperftools_add_notes(struct notes *notes, const struct query *query);
