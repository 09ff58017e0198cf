/* The --json output of each command. docs/commands.md lists the keys, which are promises. */
#pragma once

#include "query/summary.h"
#include "query/tree.h"

#include <stdio.h>

void json_print_summary(FILE *stream, const struct summary *summary);
void json_print_table(FILE *stream, const struct query *query, const struct table *table,
                      const struct notes *notes);
void json_print_tree(FILE *stream, const struct query *query, const struct tree_node *root,
                     const struct notes *notes);
