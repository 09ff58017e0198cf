/* Where threads were, for the terminal. */
#pragma once

#include "query/sightings.h"
#include "view/terminal.h"

/* A few indented lines: the place of a call, then its callers up to main. */
void print_stack(const struct terminal *terminal, const struct profile *profile, struct call call);

/* Threads that were in the same stack are printed once. */
void print_sightings(const struct terminal *terminal, const struct query *query, uint32_t point,
                     const struct sightings *sightings);
