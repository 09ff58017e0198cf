/* The summary that `record` and `report` print. */
#pragma once

#include "query/summary.h"
#include "view/terminal.h"

#include <stdio.h>

/* What fits on one screen, and what `report --full` prints. */
#define SUMMARY_SCREEN \
    ((struct summary_options){.places = 2, .minor_places = 1, .chart = true, .brief = true})
#define SUMMARY_FULL ((struct summary_options){.places = 5, .minor_places = 3, .chart = true})

void print_summary(FILE *stream, const struct summary *summary);

/* The summary of a whole run, as `cairn report` prints it without options. */
void print_profile_summary(struct terminal terminal, const struct profile *profile,
                           const char *path);
