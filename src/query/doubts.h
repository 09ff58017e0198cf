/* Why a query's total may be less than the truth, so that it cannot prove a budget. */
#pragma once

#include "query/notes.h"

/* Adds a sentence for each reason, after `prefix`. */
void doubts_add(struct notes *doubts, const struct query *query, const char *prefix);
