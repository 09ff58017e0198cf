/* Makes the variants that the user asked for, each with a name of its own. */
#pragma once

#include "compare/comparison.h"

enum { LINEUP_MAX_VARIANTS = 26 }; /* commands are named by letters */

/* Call between runs_begin and runs_end. Free the variants even after a failure. */
bool lineup_make(variant_list *variants, const struct comparison_options *options,
                 struct error *error);
