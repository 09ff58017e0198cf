/* Holders on a terminal. */
#pragma once

#include "query/holders/holder_tree.h"
#include "view/common/terminal.h"

/* The heading and the tree, or the list of types. */
void print_holders(const struct terminal *terminal, const struct holder_tree *tree);

/* A title and the nodes of an outline, by their whole paths. */
void print_holder_outline(const struct terminal *terminal, const struct holder_tree *tree,
                          const holder_list *outline, int value_width);

/* "near the peak", "at exit" or "now". A mark goes by its name instead. */
const char *label_moment(enum profile_moment moment, const struct profile *profile);
