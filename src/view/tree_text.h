/* Trees of places, for the terminal. */
#pragma once

#include "query/tree.h"
#include "view/terminal.h"

void print_tree(const struct terminal *terminal, const struct tree_node *root,
                struct tree_options options, const struct metric *metric);
