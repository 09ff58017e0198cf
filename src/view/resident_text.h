/* The summary's account of resident memory. */
#pragma once

#include "query/summary.h"
#include "view/terminal.h"

/* Begins with an empty line, unless there is nothing to print. A brief summary has only what is
 * needed to keep the heap's figures from misleading. */
void print_resident(const struct terminal *terminal, const struct summary *summary);
