/* Other tools' formats, but for pprof's. Each writer leaves write errors in the stream. */
#pragma once

#include "query/notes/notes.h"
#include "query/select/query.h"

#include <stdio.h>

/* Callgrind's format, for KCachegrind and callgrind_annotate. The query's metric is the first
 * event, and the others of its kind follow. */
void callgrind_write(const struct query *query, FILE *stream);

/* Folded stacks: on each line the names from the root, joined by semicolons, a space and a value.
 * Stops at a write error. */
void folded_write(const struct query *query, FILE *stream);

/* Massif's format, for ms_print and massif-visualizer. The query's metric must be a level. Callers
 * below `threshold`, a share of their snapshot, are gathered. */
void massif_write(const struct query *query, double threshold, FILE *stream);

/* gperftools' binary CPU profile and text heap profile. They hold addresses and no names, so their
 * readers need the program and its libraries where they were recorded.
 *
 * Both write the query's selection, whichever its metric, and an empty profile if nothing of the
 * kind was recorded. */

/* Counts are CPU time in periods of profile.cpu_hz. A query of a memory metric folds wrappers, so
 * make it with METRIC_CPU or with keep_wrappers. */
void gperftools_write_cpu(const struct query *query, FILE *stream);

/* The blocks and bytes that are live, and those that were ever allocated. */
void gperftools_write_heap(const struct query *query, FILE *stream);

/* The start of a line of that. The values are by HEAP_ALLOCS and its kin. */
void gperftools_write_heap_values(const int64_t *values, FILE *stream);

/* Adds a note for each part of the query's stacks that readers will not be able to name. */
void gperftools_add_notes(struct notes *notes, const struct query *query);
