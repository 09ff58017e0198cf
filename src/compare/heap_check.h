/* What a recording of a variant's heap says of its allocator. */
#pragma once

#include "compare/variant.h"

/* Fills in variant.heap. If the variant names an allocator, rejects it unless that served nearly
 * all of the work; lesser exceptions go to the notes. */
void heap_check(struct variant *variant, const struct profile *profile, struct notes *notes);
