/* The one-screen summary that `record` and `report` print. */
#pragma once

#include "query/summary.h"

#include <stdio.h>

/* What fits on one screen. */
#define SUMMARY_SCREEN ((struct summary_options){.places = 3, .minor_places = 2, .chart = true})

void print_summary(FILE *stream, const struct summary *summary);

/* The summary of a whole run, as `cairn report` prints it without options but with
 * less about resident memory, and no table that a finding repeats. */
void print_profile_summary(FILE *stream, const struct profile *profile, const char *path);
