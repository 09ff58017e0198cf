/* Applies a query's filters. */
#pragma once

#include "query/query.h"

/* Fills in process_selected, thread_selected, row_selected and row_runs. */
bool select_rows(struct query *query, struct error *error);

/* Takes everything out of them. */
void select_nothing(struct query *query);
