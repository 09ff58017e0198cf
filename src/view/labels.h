/* Words that several views share. */
#pragma once

#include "query/notes.h"
#include "query/places.h"
#include "view/figures.h"
#include "view/terminal.h"

#define LABEL_FEW_SAMPLES "estimated from few samples"

/* "At the peak" for "peak"; a metric that is not known here keeps its name. */
const char *label_metric(const char *name);

/* The same, with when a level is taken: "Live at the end". The caller frees it. */
char *label_metric_in(const struct query *query, const char *name);

/* On the query's axis: a time, or bytes allocated and freed. */
struct figure label_position(const struct query *query, uint64_t position);
struct figure label_point(const struct query *query, uint32_t point);

struct figure label_other_places(size_t count);

/* What tells a place from others of its name, such as "frags.c:81". The caller frees it. */
char *label_source(const struct place *place, enum grouping by);

/* Lines that give the instants used and repeat the filters, if the query has any. */
void print_filters(const struct terminal *terminal, const struct query *query);
void print_filters_of_pair(const struct terminal *terminal, const struct query *old,
                           const struct query *new);

/* The lines above a table or a tree: the metric, its total and the filters. */
void print_heading(const struct terminal *terminal, const struct query *query, const char *layout);

void print_notes(const struct terminal *terminal, const struct notes *notes);
