/* The summary's account of resident memory. */
#pragma once

#include "query/summary.h"
#include "view/terminal.h"

/* Begins with an empty line, unless there is no account to print. */
void print_resident(const struct terminal *terminal, const struct summary *summary);
