/* Applies a query's filters. */
#pragma once

#include "query/query.h"

/* Fills in process_selected, thread_selected and row_selected. */
bool select_rows(struct query *query, struct error *error);
