/* A call graph in Graphviz's language. */
#pragma once

#include "query/call_graph.h"
#include "query/notes.h"

/* With a legend that has the totals, the filters and the notes. The caller frees the text. */
char *graph_to_dot(const struct query *query, const struct call_graph *graph,
                   const struct notes *notes);
