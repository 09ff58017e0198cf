/* Pictures from Graphviz's `dot` program, which is run without a shell. */
#pragma once

#include "base/error.h"

/* Writes the graph to `path`, whole or not at all, or to the standard output if that is NULL.
 * `format` is one of dot's, such as "svg"; "dot" is the text itself and needs no Graphviz. */
bool graphviz_write(const char *graph, const char *format, const char *path, struct error *error);
