/* Allocator wrappers only pass a request on, so at the leaf of a stack they are folded into their
 * caller, whose line is the one to change. */
#pragma once

#include "query/query.h"

bool is_known_wrapper(const char *function_name);

/* Fills in query.sites. */
bool fold_wrappers(struct query *query, struct error *error);
