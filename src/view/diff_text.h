/* Changes between two profiles, for the terminal. */
#pragma once

#include "query/diff.h"
#include "view/figures.h"
#include "view/terminal.h"

/* +1.5 MiB, −20 ms or 0 B. */
struct figure figure_change(int64_t amount, enum profile_unit unit);

/* +12.5%, ×3.1, new or gone. */
struct figure figure_growth(struct change change);

/* The heading, the rows and the notes. */
void print_diff(const struct terminal *terminal, const struct query queries[SIDES],
                const struct diff *diff);
