/* Pictures of a profile. */
#pragma once

#include "base/error.h"
#include "query/aggregate/call_graph.h"
#include "query/notes/notes.h"

#include <stdio.h>

#define FLAME_DEFAULT_THRESHOLD 0.001 /* about a pixel */

/* A flame graph with no script, the root at the top. The callees of a frame that are below
 * `threshold`, a share of the total, become one frame. */
void flame_write_svg(FILE *stream, const struct query *query, double threshold,
                     const struct notes *notes);

/* A call graph in Graphviz's language, with a legend that has the totals, the filters and the
 * notes. The caller frees the text. */
char *graph_to_dot(const struct query *query, const struct call_graph *graph,
                   const struct notes *notes);

/* Pictures from Graphviz's `dot` program, which is run without a shell. Writes the graph to `path`,
 * whole or not at all, or to the standard output if that is NULL. `format` is one of dot's, such as
 * "svg"; "dot" is the text itself and needs no Graphviz. */
bool graphviz_write(const char *graph, const char *format, const char *path, struct error *error);
